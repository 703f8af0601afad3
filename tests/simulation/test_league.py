"""The table of policies by setups, and users' labels in it."""

import csv
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.figure import Figure

import cutline
from cutline import CutlineError
from cutline.simulation.setups import SETUPS

LABELS = {
    r"LSA ($\alpha_1=1.35$)": "lsa",
    "ε-APT, 5% & $5 or $10": "apt",
    r"$\textsc{Even}_{50%}$": "uniform",
}


@pytest.fixture(scope="module")
def league():
    return cutline.simulate(["Setup 1", "setup4"], policy=LABELS, runs=300, points=4)


def test_a_named_setup_is_its_means_threshold_and_budget(league):
    typed = cutline.simulate(SETUPS[4].means, threshold=0.5, budgets=[1000], policy="uniform", runs=300)
    named = cutline.simulate("Setup 4", policy="uniform", runs=300)
    np.testing.assert_array_equal(named.errors, typed.errors)
    in_league = league["Setup 4"][list(LABELS)[2]]
    assert in_league.budgets == (250, 500, 750, 1000) and in_league.means.tolist() == list(SETUPS[4].means)
    np.testing.assert_array_equal(in_league.errors[:, -1:], typed.errors)


def test_the_tables_keep_the_labels_and_mark_each_setups_best(league):
    regrets = np.array(
        [[each.aggregate_regret[-1] for each in setup.values()] for setup in league.values()]
    ).T
    rows = list(csv.DictReader(league.to_csv().splitlines()))
    assert [row["policy"] for row in rows] == list(LABELS)
    assert [[float(row[setup]) for setup in league] for row in rows] == regrets.tolist()
    cells = [line.split(" & ") for line in league.to_latex().splitlines()[4:7]]
    assert [row[0] for row in cells] == [
        r"LSA ($\alpha_1=1.35$)",
        r"$\epsilon$-APT, 5\% \& \$5 or \$10",
        r"$\textsc{Even}_{50\%}$",
    ]
    is_best = (regrets == regrets.min(axis=0)).tolist()
    assert [[cell.startswith(r"\textbf{") for cell in row[1:]] for row in cells] == is_best
    assert [[setup in row["best on"] for setup in league] for row in rows] == is_best


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_typesets_the_table(league, tmp_path):
    page = rf"\documentclass{{article}}\begin{{document}}{league.to_latex()}\end{{document}}"
    (tmp_path / "t.tex").write_text(page, encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_own_setups_may_lack_a_policy_and_keep_their_styles(league):
    own = cutline.simulate(
        [0.1, 0.3], threshold=0.2, budgets=[20], policy=dict([*LABELS.items()][2:]), runs=50
    )
    both = cutline.League({"Setup 1": league["Setup 1"], "mine": own})
    assert [row["mine"] is None for row in both.records()] == [True, True, False]
    figure = both.plot(Figure())
    figure.draw_without_rendering()
    assert figure.axes[0].lines[2].get_color() == figure.axes[1].lines[0].get_color()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: cutline.simulate("Setup 7"), "'Setup 1' to 'Setup 6'"),
        (lambda: cutline.simulate([0.4, 0.6]), "Give threshold and budgets"),
        (lambda: cutline.League({"a": 1}), "mapping from names"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(CutlineError, match=cause):
        call()
