import itertools
import math
from functools import cache

import numpy as np
import pytest
from pytest import approx

import cutline
from cutline import CutlineError, theory

SETUP_1 = np.abs(np.array([0.2, 0.25, 0.3, 0.35, 0.45, 0.55, 0.65, 0.7, 0.75, 0.8]) - 0.5)
SETUP_2 = np.abs(0.405 + np.arange(20) / 100 - 0.5)
SETUP_3 = np.repeat([0.05, 0.005], 5)


def test_upsilon():
    assert theory.lsa_constant(1) == approx(167.2, abs=0.05)
    assert theory.lsa_constant(1.35) == approx(218.1, abs=0.05)
    assert theory.lsa_constant(0.001) == math.inf


@pytest.mark.parametrize(
    ("gaps", "budget", "bound"), [(SETUP_1, 1000, 2157), (SETUP_2, 40_000, 4290), (SETUP_3, 100_000, 2114)]
)
def test_theorem_1_is_vacuous_on_the_papers_setups(gaps, budget, bound):
    assert theory.lsa_upper_bound(gaps, budget, 1.35) == approx(bound, abs=0.5)
    hardness = theory.hardness(gaps)
    assert theory.lsa_upper_bound(gaps, 2500 * hardness, 1.35) > 1
    assert theory.lsa_upper_bound(gaps, 3500 * hardness, 1.35) < 1


@pytest.mark.parametrize(("alpha", "factor"), [(0.5, 81), (1, 41), (1.35, 40), (8, 40)])
def test_theorem_1_in_closed_form_for_equal_gaps(alpha, factor):
    gaps, budget = [0.1] * 4, 4 * factor * 700
    assert theory.lsa_allocation(gaps, budget, alpha) == approx([700] * 4)
    assert theory.lsa_level(gaps, budget, alpha) == approx(alpha * 7 + math.log(10) - alpha)
    bound = theory.lsa_constant(alpha) * 4 * math.exp(-0.7)
    assert theory.lsa_upper_bound(gaps, budget, alpha) == approx(bound)


@pytest.mark.parametrize("alpha", np.linspace(0.05, 8, 12))
def test_theorem_1_applies_from_its_least_budget(alpha):
    assert theory.lsa_allocation([0.1] * 7, max(40 / alpha + 1, 40) * 7, alpha) == approx(np.ones(7))


def least_average_regret(gaps, budget):
    """The best that any policy does on average over the sides, by backward induction.

    All that matters about an item is its lead: how many more of one value it gave than of the other.
    """

    def error(gap, lead):
        return 1 / (1 + ((0.5 + gap) / (0.5 - gap)) ** lead)

    @cache
    def regret(leads, left):
        if left == 0:
            return sum(map(error, gaps, leads))
        return min(after_measuring(item, leads, left) for item in range(len(gaps)))

    def after_measuring(item, leads, left):
        gap, lead = gaps[item], leads[item]
        grows = 0.5 + gap * (1 - 2 * error(gap, lead))
        up, down = ((*leads[:item], new, *leads[item + 1 :]) for new in (lead + 1, abs(lead - 1)))
        return grows * regret(up, left - 1) + (1 - grows) * regret(down, left - 1)

    return regret((0,) * len(gaps), budget)


@pytest.mark.parametrize(
    ("gaps", "budget"), [((0.25,), 1), ((0.25, 0.1), 2), ((0.25, 0.2), 40), ((0.02, 0.1, 0.25), 24)]
)
def test_theorem_20_holds_for_the_best_of_all_policies(gaps, budget):
    assert 0 < theory.lower_bound(gaps, budget) <= least_average_regret(gaps, budget)


def test_theorem_20_is_within_a_factor_of_two_for_small_gaps():
    gaps = (0.001, 0.002)
    assert least_average_regret(gaps, 10) / theory.lower_bound(gaps, 10) == approx(2, rel=0.01)


def test_theorem_20_in_closed_form_for_equal_gaps():
    assert theory.lower_bound([0.1] * 3, 30) == approx(0.75 * math.exp(-1.6))


@pytest.mark.parametrize("policy", ["lsa", "uniform"])
def test_theorem_20_holds_for_simulated_policies(policy):
    gaps = np.array([0.01, 0.02, 0.1])
    errors = [
        cutline.simulate(0.5 + gaps * sides, threshold=0.5, budgets=[30], policy=policy, runs=200).errors
        for sides in itertools.product([-1, 1], repeat=3)
    ]
    assert np.mean(errors) > theory.lower_bound(gaps, 30)


def test_theorem_20_would_be_false_at_a_threshold_far_from_a_half():
    # Means of 0.001 and 0.039, about 0.02: say "above" if any of 50 values is a yes.
    worst_regret = max(1 - 0.999**50, 0.961**50)
    assert worst_regret < theory.lower_bound([0.019], 50)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (theory.lower_bound, ([0.1, 0.26], 100), "gaps up to 0.25"),
        (theory.lower_bound, ([0.1, 0.2], 1), "at least 2"),
        (theory.lsa_upper_bound, ([0.1, 0.2], 79, 1.35), "at least 80"),
        (theory.lsa_allocation, ([0.1, 0.2], 161, 0.5), "at least 162"),
        (theory.lsa_level, ([0.1], 1000, 8.1), "alpha up to 8"),
        (theory.lsa_constant, (0,), "alpha must be a positive"),
    ],
)
def test_input_outside_a_theorem_is_refused(function, arguments, message):
    with pytest.raises(CutlineError, match=message):
        function(*arguments)
