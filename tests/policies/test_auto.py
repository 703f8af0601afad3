import numpy as np
import pytest
from brute_force import stopping_problem
from scipy import optimize, stats

import cutline
from cutline.items import Items
from cutline.model.belief import Belief
from cutline.model.population import fit_population
from cutline.policies import Auto
from cutline.policies.base import Problem
from cutline.policies.fits import Fit, Request
from cutline.policies.planning import plan, refit
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.values.observed import Observed
from cutline.values.repeats import Repeats

NOTHING = Evidence(np.zeros(5, np.int64), np.zeros(5), np.zeros(5))


def one_at_a_time(population, origin):
    problem = Problem(population.question, 5, 100, one_at_a_time=True)
    return plan(Auto(), problem, Fit(Belief((population,)), 0, 1), origin).ranker


def learn(question, evidence, batch, remaining, budget):
    request, items = Request(evidence.n.sum(), batch, remaining), Items(list(range(len(evidence))))
    return refit(
        Auto(),
        Problem(question, len(items), budget),
        None,
        request,
        lambda: Observed(items, evidence, 0 * evidence.n),
    )


def table_of(fit):
    return plan(Auto(), Problem(fit.belief.populations[0].question, 100, 1000), fit, 0.0).ranker


@pytest.mark.parametrize(
    ("threshold", "yes", "no"), [(0.5, 1, 0), (0.5, 2, 2), (0.5, 4, 2), (0.8, 2, 0), (0.8, 3, 1), (0.8, 1, 1)]
)
def test_the_index_is_the_price_at_which_going_on_just_pays(threshold, yes, no):
    population = fit_population(Question.parse(threshold), NOTHING)
    means = population.means
    wrong_if = np.array([means >= threshold, means < threshold])
    costs = stopping_problem(means, population.weights, wrong_if, 60)

    def gain(index):
        stop, go_on = costs(np.exp(-index), yes, no)
        return stop - go_on

    expected = optimize.brentq(gain, 1, 9, xtol=0.005)
    assert one_at_a_time(population, 0.0).rank(yes + no, yes, yes, 0, 0) == pytest.approx(expected, abs=0.1)


def normal_index(z):
    """For a normal posterior with one unit of information, and looks at which it grows by two fifths."""
    grid = np.linspace(-9, 9, 361)
    moves = stats.norm.pdf(grid, grid[:, None] * 1.4**0.5, 0.4**0.5)
    moves /= moves.sum(axis=1, keepdims=True)
    stop = stats.norm.cdf(-np.abs(grid))

    def gain(index):
        best = stop
        for look in range(44, -1, -1):
            go_on = np.exp(-index) * 0.4 * 1.4**look + moves @ best
            best = np.minimum(stop, go_on)
        return np.interp(z, grid, stop - go_on)

    return optimize.brentq(gain, 0, 13, xtol=0.005)


# Further out, an item needs more measurements than the lattice looks ahead, so its index is too high.
@pytest.mark.parametrize("z", [0.5, 1, 2])
def test_deep_down_the_index_is_that_of_a_normal_item(z):
    table, n = one_at_a_time(fit_population(Question.parse(0.5), NOTHING), 0.0), 10**6
    total = n / 2 + z * np.sqrt(n) / 2
    assert table.rank(n, total, total, 0, 0) - np.log(n) == pytest.approx(normal_index(z), abs=0.2)


def test_before_the_last_round_the_index_never_falls_as_tickets_go_out():
    table = table_of(learn(Question.parse(0.8), NOTHING, 100, 1000, 1000))
    for n, yes in [(0, 0), (1, 1), (4, 3), (50, 40), (50, 10), (30_000, 24_000)]:
        indexes = [table.rank(n, yes, yes, out, 0) for out in (0, 1, 2, 5, 30, 1000, 10**5, 10**7)]
        assert np.all(np.diff(indexes) > -1e-9), (n, yes)


def test_a_fit_reads_back_exactly():
    question, n = Question.parse(3, (1, 5)), np.full(60, 4)
    values = np.random.default_rng(0).integers(1, 6, (60, 4)) * 1.0
    fit = learn(question, Evidence(n, values.sum(axis=1), (values**2).sum(axis=1)), 1, 500, 740)
    np.testing.assert_array_equal(
        table_of(Fit.from_data(Repeats(), question, fit.as_data(Repeats()))).indexes, table_of(fit).indexes
    )


RANDOM = np.random.default_rng(0)
POPULATIONS = {
    "rare failures": {"means": RANDOM.beta(0.3, 10, 400), "threshold": 0.02},
    "a band": {"means": RANDOM.beta(0.6, 0.6, 400), "threshold": (0.1, 0.9)},
    "a tolerance": {"means": RANDOM.beta(8, 1, 400), "threshold": 0.9, "tolerance": 0.01},
    "ratings": {
        "means": 1 + RANDOM.binomial(4, RANDOM.beta(30, 10, (400, 1)), (400, 200)),
        "threshold": 4.3,
        "scale": (1, 5),
    },
    "normal": {"means": 1e9 + RANDOM.normal(0, 0.2, 400), "sd": 0.5, "threshold": 1e9 + 0.3},
}


@pytest.mark.parametrize("name", POPULATIONS)
@pytest.mark.parametrize("rounds", [None, 4])
def test_auto_beats_lsa(name, rounds):
    # With 25 values an item, a rate of 2% is all but invisible, and LSA is within 7% of the limit.
    budget = 80_000 if name == "rare failures" else 10_000
    # Each count of runs puts the expected t near −5 or beyond. The lead is 10% to 40%.
    runs = {"rare failures": 8, "ratings": 6, "normal": 18}.get(name, 28)
    auto, lsa = (
        cutline.simulate(**POPULATIONS[name], budgets=[budget], policy=policy, runs=runs, rounds=rounds)
        for policy in ("auto", "lsa")
    )
    assert auto.paired_t_test(lsa).t[0] < -2


@pytest.mark.parametrize("scale", ["binary", (0, 1), "real"])
@pytest.mark.parametrize("items", [1, 2, 30])
def test_items_that_never_vary_get_their_side_and_the_whole_budget(scale, items):
    with pytest.warns(cutline.CutlineWarning, match="same value"):
        result = cutline.classify(lambda item: item % 2, range(items), threshold=0.5, scale=scale, budget=150)
    assert result.spent == 150 and result.above == list(range(1, items, 2))
