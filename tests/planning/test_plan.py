import json

import numpy as np
import pytest
from scipy import stats

import cutline
from cutline.model.belief import Belief
from cutline.model.population import fit_population
from cutline.planning.plan import plan
from cutline.planning.plan.populations import Assumed, Piloted
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.simulation.values import bernoulli


def pilot(tmp_path, values):
    rows = [f"i{k},{value:g}\n" for k, row in enumerate(values) for value in row]
    (tmp_path / "pilot.csv").write_text("item,value\n" + "".join(rows))
    return tmp_path / "pilot.csv"


def planned(cli, *arguments):
    outcome = cli("plan", *(word for text in arguments for word in str(text).split()), "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_assumed_normal_items_need_the_budget_that_the_tail_gives(cli):
    made = planned(
        cli, "--means -0.1,0.1 --sd 1 --threshold 0 --items 1e6 --target 5% --policy uniform", "--runs 4"
    )
    (uniform,) = made["policies"]
    exact = 1e6 * stats.norm.sf(0.1 * np.sqrt(np.array(made["budgets"]) / 1e6))
    np.testing.assert_allclose(uniform["errors"], exact, rtol=0.03)
    assert uniform["budget_for_target"] == pytest.approx(1e6 * (stats.norm.isf(0.05) / 0.1) ** 2, rel=0.06)
    assert not made["warnings"]


def test_a_noisy_pilot_foretells_the_errors_that_its_own_means_would_hide(cli, tmp_path):
    random = np.random.default_rng(0)
    means = random.beta(12, 12, 2000)
    values = random.random((2000, 7)) < means[:, None]
    made = planned(cli, pilot(tmp_path, values), "--threshold 0.5 --budget 40000 --runs 4")

    def errors(truth, policy):
        return cutline.simulate(truth, threshold=0.5, budgets=[40_000], policy=policy, runs=4).errors.mean()

    for forecast in made["policies"]:
        assert forecast["errors"][0] == pytest.approx(errors(means, forecast["policy"]), rel=0.2)
        assert forecast["errors"][0] > 1.5 * errors(values.mean(axis=1), forecast["policy"])


def test_drawn_ratings_are_as_noisy_as_the_pilots():
    random, question = np.random.default_rng(0), Question.parse(3, (1, 5))
    values = np.clip(np.round(random.normal(random.uniform(2, 4, (500, 1)), 0.8, (500, 20))), 1, 5)
    evidence = Evidence(np.full(500, 20), values.sum(axis=1), (values**2).sum(axis=1))
    source = Piloted(Belief((fit_population(question, evidence),)), evidence, {}).draw(np.arange(500), random)
    chances = np.diff(source.cumulative.reshape(500, -1), prepend=0)
    variance = (chances * (source.outcomes.reshape(500, -1) - source.means[:, None]) ** 2).sum(axis=1)
    assert variance.mean() == pytest.approx(values.var(axis=1, ddof=1).mean(), rel=0.05)
    assert source.means.std() == pytest.approx(2 / np.sqrt(12), rel=0.1)


@pytest.mark.parametrize(
    ("items", "repeats", "budget", "warning"),
    [(200, 1, 400, "measured twice"), (200, 2, 5000, "beyond a budget of 3,200"), (20, 5, 400, "of 200")],
)
def test_a_thin_pilot_gets_a_warning(cli, tmp_path, items, repeats, budget, warning):
    log = pilot(tmp_path, np.random.default_rng(0).integers(0, 2, (items, repeats)))
    outcome = cli("plan", log, "--threshold", 0.5, "--budget", budget, "--runs", 2)
    assert warning in outcome.err and f"? {budget:,}" in outcome.out


def test_a_target_out_of_reach_is_said_to_be(cli, tmp_path):
    options = "--means 0.5 --items 20 --threshold 0.5 --target 1 --policy uniform --runs 2"
    outcome = cli("plan", *options.split(), "--plot", tmp_path / "plan.svg")
    assert "over 10,000,000" in outcome.out and "<svg" in (tmp_path / "plan.svg").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "exactly one way"),
        ("missing.csv", "can't be read"),
        ("missing.csv --sd 1", "leave out --sd"),
        ("--means 0.4,high", "takes a number"),
        ("--means 0.4 --scale 0..5", "give --sd"),
        ("--means 0.4 --target 0", "positive number"),
        ("--means 0.4 --budget 1e9", "past the limit"),
        ("--means 0.4 --policy ucbe:x=1", "Can't read"),
        ("--means 0.4 --plot plan.txt", ".png, .pdf or .svg"),
    ],
)
def test_bad_input(cli, options, cause):
    outcome = cli("plan", "--threshold", 0.5, *options.split())
    assert outcome.status == 2 and cause in outcome.err


def test_runs_that_share_fits_forecast_as_independent_ones_do():
    means, question = np.random.default_rng(0).beta(2, 2, 600), Question.parse(0.8)
    made = plan(Assumed(bernoulli(means)), question, ["auto"], count=600, budgets=[3000], runs=24)
    errors, error = made.forecasts[0].at(3000)
    apart = cutline.simulate(means, threshold=0.8, budgets=[3000], runs=12)
    assert abs(errors - apart.aggregate_regret[0]) < 3 * np.hypot(error, apart.aggregate_regret_se[0])


def test_many_items_get_fewer_runs_under_a_policy_that_has_no_fits():
    made = plan(
        Assumed(bernoulli(np.array([0.3]))), Question.parse(0.5), ["uniform"], count=5000, budgets=[5000]
    )
    assert made.forecasts[0].at(5000)[0] == pytest.approx(1500, abs=5 * (5000 * 0.21 / 10) ** 0.5)
