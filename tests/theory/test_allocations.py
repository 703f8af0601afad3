import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import minimize

from cutline import CutlineError, theory

GAPS = st.lists(st.floats(-4, 0).map(lambda power: 10**power), min_size=1, max_size=12).map(np.array)
SPARE = st.floats(-1, 6).map(lambda power: 10**power)
C = st.floats(0.05, 16)
CASES = [
    ([0.3, 0.1, 0.2], 100, 2),
    ([0.01, 0.25, 0.1, 0.1], 60, 2),
    ([0.05, 0.002, 0.2, 0.03, 0.4], 400, 2.7),
    ([0.05, 0.02, 0.25], 150, 16),
    ([0.5], 7, 1),
]


def by_optimiser(gaps, budget, c):
    rates = c * budget * np.square(gaps)
    found = minimize(
        lambda shares: np.logaddexp.reduce(-rates * shares),
        np.full(len(gaps), 1 / len(gaps)),
        method="SLSQP",
        bounds=[(0, 1)] * len(gaps),
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    assert found.success
    return budget * found.x, math.exp(found.fun)


@pytest.mark.parametrize(("gaps", "budget", "c"), CASES)
def test_lemma_10_agrees_with_an_optimiser(gaps, budget, c):
    allocation, value = by_optimiser(gaps, budget, c)
    assert theory.optimal_allocation(gaps, budget, c) == approx(allocation, abs=1e-4 * budget)
    assert theory.optimal_value(gaps, budget, c) == approx(value, rel=1e-8)


@pytest.mark.parametrize(("gaps", "budget", "c"), CASES)
def test_lemma_11_agrees_with_an_optimiser(gaps, budget, c):
    floored = np.maximum(gaps, math.exp(-theory.floored_level(gaps, budget, c)))
    allocation, _ = by_optimiser(floored, budget, c)
    assert theory.floored_allocation(gaps, budget, c) == approx(allocation, abs=1e-4 * budget)


@given(GAPS, SPARE, C)
def test_phi_is_the_level_that_spends_the_budget(gaps, budget, c):
    allocation = np.maximum(theory.optimal_level(gaps, budget, c) + np.log(gaps), 0) / (c * gaps**2 / 2)
    assert allocation.sum() == approx(budget, rel=1e-4)
    assert theory.optimal_allocation(gaps, budget, c) == approx(allocation, abs=1e-4 * budget)


@given(GAPS, SPARE, C)
def test_phi_of_the_floored_gaps_is_psi_plus_half_c(gaps, spare, c):
    budget = len(gaps) + spare
    psi = theory.floored_level(gaps, budget, c)
    assert theory.optimal_level(np.maximum(gaps, math.exp(-psi)), budget, c) == approx(psi + c / 2)
    assert theory.floored_allocation(gaps, budget, c).sum() == approx(budget)


@given(GAPS, SPARE, C)
def test_lemma_12_flooring_costs_at_most_e_to_the_c(gaps, spare, c):
    budget = len(gaps) + spare
    floored = np.maximum(gaps, math.exp(-theory.floored_level(gaps, budget, c)))
    value = np.exp(-c * theory.floored_allocation(gaps, budget, c) * gaps**2).sum()
    assert theory.optimal_value(gaps, budget, c) <= value * (1 + 1e-9) + 1e-300
    assert value <= math.exp(c) * theory.optimal_value(floored, budget, c) * (1 + 1e-9) + 1e-300


def test_lemma_12_is_tight_for_vanishing_gaps():
    gaps = np.full(3, 1e-9)
    floored = np.full(3, math.exp(-theory.floored_level(gaps, 300, 2)))
    value = np.exp(-2 * theory.floored_allocation(gaps, 300, 2) * gaps**2).sum()
    assert value == approx(math.exp(2) * theory.optimal_value(floored, 300, 2))


@given(GAPS, SPARE, C, C)
def test_lemma_13_c_trades_against_the_budget(gaps, budget, c, other):
    rescaled = theory.optimal_value(gaps, budget * c / other, other)
    assert theory.optimal_value(gaps, budget, c) == approx(rescaled, rel=1e-9, abs=1e-300)


def test_hardness():
    assert theory.hardness([0.5, 0.1, 1]) == approx(105)


def test_the_ends_of_the_domain():
    assert theory.optimal_allocation([1e-12, 1e-12], 10, 2) == approx([5, 5])
    assert theory.optimal_allocation([1e-50, 1], 1e50, 1e-50).sum() == approx(1e50)
    assert theory.optimal_value([0.1, 0.2], 0, 2) == 2
    assert theory.floored_level([0.1, 1.0], 2, 2) == 0
    assert theory.floored_allocation([1e-50, 0.1], 1e50, 2).sum() == approx(1e50)


@pytest.mark.parametrize(
    "gaps", [[], 0.1, [[0.1]], [0.1, [0.2]], [0.1, 0], [-0.1], [1.5], [math.nan], ["0.1"], [True], None]
)
@pytest.mark.parametrize(
    "function", [theory.optimal_allocation, theory.floored_level, theory.lsa_upper_bound]
)
def test_bad_gaps_are_refused(function, gaps):
    with pytest.raises(CutlineError, match="gaps must"):
        function(gaps, 1000, 1)


@pytest.mark.parametrize(
    ("function", "budget", "c", "message"),
    [
        (theory.optimal_value, -1, 2, "budget must be at least 0"),
        (theory.optimal_value, math.inf, 2, "budget must be a finite"),
        (theory.optimal_value, 1e60, 2, "past the limit"),
        (theory.optimal_level, 10, 0, "c must be a positive"),
        (theory.optimal_level, 10, 1e-300, "c must lie between"),
        (theory.floored_allocation, 1.5, 2, "budget must be at least 2"),
    ],
)
def test_bad_numbers_are_refused(function, budget, c, message):
    with pytest.raises(CutlineError, match=message):
        function([0.1, 0.2], budget, c)


def test_importing_the_theory_is_light():
    code = "import sys, cutline.theory; print({'scipy', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
