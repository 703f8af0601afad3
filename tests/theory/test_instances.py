import math
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom

from cutline import CutlineError, theory


@pytest.mark.parametrize("n", [1, 2, 7, 100, 5001, 40_000])
def test_exact_regret_agrees_with_scipy(n):
    means = np.array([0.0, 0.3, 0.3, 0.49, 0.5, 0.52, 1.0])
    says_below = binom.cdf(math.ceil(n / 2) - 1, n, means)
    regret = np.where(means >= 0.5, says_below, 1 - says_below).sum()
    assert theory.exact_log_regret(means, [n] * 7) == approx(math.log(regret), abs=1e-9)


def test_exact_regret_reaches_below_the_smallest_float():
    tail = Fraction(sum(math.comb(2000, k) * 9 ** (2000 - k) for k in range(1000, 2001)), 10**2000)
    assert float(tail) == 0
    expected = math.log(tail.numerator) - math.log(tail.denominator)
    assert theory.exact_log_regret([0.1], [2000]) == approx(expected, abs=1e-8)
    assert theory.exact_log_regret([0, 1], [3, 4]) == -math.inf


def test_the_instances_are_the_appendixs():
    hard = theory.hard_instances(26, 10)
    assert hard.means[:, 0] == approx([0.3, 0.7])
    assert hard.means[:, 1:] == approx(0.5 + 0.1**0.5)
    assert hard.budget == hard.allocation.sum() == 13_000
    assert hard.allocation.tolist() == [6425] + [263] * 25
    assert hard.log_uniform_bound == approx(math.log(theory.lower_bound([0.2], 500)))
    assert math.exp(hard.log_allocation_bound) == approx(2 * 27**2 * math.exp(-52), abs=0, rel=1e-9)


@pytest.mark.parametrize(("items", "t0"), [(20, 10), (20, 40), (100, 10), (1000, 12)])
def test_bounds_17_and_18_hold(items, t0):
    hard = theory.hard_instances(items, t0)
    uniform = max(theory.exact_log_regret(means, [hard.budget // items] * items) for means in hard.means)
    stated = max(theory.exact_log_regret(means, hard.allocation) for means in hard.means)
    assert hard.log_uniform_bound <= uniform < math.log(1e-18)
    assert stated <= hard.log_allocation_bound
    assert stated < uniform


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (theory.hard_instances, (19,), "items must be a whole number, 20 or more"),
        (theory.hard_instances, (20, 9), "t0 must be a whole number, 10 or more"),
        (theory.hard_instances, (10**9,), "past the limit"),
        (theory.exact_log_regret, ([1.2], [5]), "means must lie"),
        (theory.exact_log_regret, ([0.2], [5, 5]), "allocation must give"),
        (theory.exact_log_regret, ([0.2], [2.5]), "allocation must give"),
        (theory.exact_log_regret, ([0.2], [0]), "allocation must give"),
        (theory.exact_log_regret, ([0.2], [1e14]), "allocation must give"),
    ],
)
def test_input_outside_the_appendix_is_refused(function, arguments, message):
    with pytest.raises(CutlineError, match=message):
        function(*arguments)
