import csv

import numpy as np
import pytest
from matplotlib.figure import Figure

import cutline
from cutline import CutlineError, CutlineWarning, theory
from cutline.policies import LSA

MEANS = [0.1, 0.45, 0.55, 0.6]


def run(policy, means=MEANS, **options):
    return cutline.simulate(
        means, **{"threshold": 0.5, "budgets": [40, 200], "policy": policy, "runs": 60, **options}
    )


def test_each_policy_meets_the_values_that_it_would_alone():
    found = run(["uniform", LSA(), "lsa"])
    assert list(found) == ["uniform", "lsa", "lsa (2)"]
    np.testing.assert_array_equal(found["lsa (2)"].errors, run("lsa").errors)
    assert found.records()[3]["p"] == found["lsa"].paired_t_test(found["uniform"]).p[1]
    with pytest.raises(CutlineError, match="policy is empty"):
        run([])


def test_the_tables_hold_the_figures(tmp_path):
    found = run({"50% & my_own, too": "lsa", "equal": "uniform"})
    found.to_csv(tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert [(row["policy"], float(row["aggregate_regret"])) for row in rows] == [
        (name, regret) for name, simulation in found.items() for regret in simulation.aggregate_regret
    ]
    lines = found.to_latex().splitlines()
    mean = found["50% & my_own, too"].aggregate_regret[0]
    assert lines[4].startswith(rf"50\% \& my\_own, too & 40 & {mean:.2f}"[:-1]) and r"$\pm$" in lines[4]
    assert {line.replace(r"\&", "").count("&") for line in lines if line.endswith("\\\\")} == {4}


def test_a_plot_shows_the_regret_the_bound_and_the_pulls():
    found = run("lsa")
    regret, _, pulls = found.plot().figure.axes
    curve, bound = regret.lines
    np.testing.assert_array_equal(curve.get_ydata(), found.aggregate_regret)
    assert bound.get_ydata()[-1] == pytest.approx(theory.lower_bound([0.05, 0.05, 0.1], 200))
    np.testing.assert_array_equal(pulls.lines[0].get_xydata().T, [MEANS, found.pulls[-1]])


@pytest.mark.parametrize("options", [{"threshold": 0.4}, {"tolerance": 0.01}, {"budgets": [2]}])
def test_the_bound_is_left_out_where_it_does_not_hold(options):
    axes = Figure().subplots()
    assert run(["lsa", "uniform"], **options).plot(axes) is axes
    assert [line.get_label() for line in axes.lines] == ["lsa", "uniform"]


@pytest.mark.parametrize("items", [{"sd": 4}, {"means": [[-3, 5], [-4, 4]], "scale": "real"}])
def test_a_sigma_far_from_the_noise_is_warned_of(items, recwarn):
    run(["lsa:sigma=4", "uniform"], **items)
    run("lsa", sd=0.6)
    assert not recwarn
    with pytest.warns(CutlineWarning, match="as in 'lsa:sigma=4'"):
        run("lsa", **items)
