"""Appendix C: instances on which uniform sampling needs Ω(K) times the budget.

Their regrets are too small to simulate, and often too small for a float, so they are natural logarithms.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, whole_number
from cutline.scales.evidence import distinct
from cutline.theory.domain import Numbers, number_list

# Past this, rounding in the logarithms of the binomial coefficients reaches the fourth digit.
MOST_MEASUREMENTS = 10**10


class HardInstances(NamedTuple):
    """`means` has shape (2, K): the instances I₁ and I₂, which differ in the side of the first item.

    `allocation`, of shape (K,), is the appendix's split of `budget`, rounded to whole measurements.
    On one instance at least, the logarithm of uniform sampling's regret is `log_uniform_bound` or more (17).
    On both, that of the allocation's regret is `log_allocation_bound` or less (18).
    """

    means: Floats
    budget: int
    allocation: Ints
    log_uniform_bound: float
    log_allocation_bound: float


def hard_instances(items: int, t0: int = 10) -> HardInstances:
    """One close call among K − 1 easy items, with T = 2·K·(K − 1)·t₀. For θ = ½, K ≥ 20 and t₀ ≥ 10.

    Bound (17) has the factor ¼ that Theorem 20 gives, where the appendix prints ½.
    """
    items = whole_number("items", items, least=20, most=10**6)
    t0 = whole_number("t0", t0, least=10, most=10**6)
    means = np.full((2, items), 0.5 + math.sqrt(0.1))
    means[:, 0] = 0.5 + np.array([-1, 1]) / math.sqrt(items - 1)
    budget = 2 * items * (items - 1) * t0
    allocation = np.full(items, round(items * t0 + math.log(items)), np.int64)
    allocation[0] = budget - allocation[1:].sum()
    uniform_bound = math.log(0.25) - 32 * t0
    allocation_bound = math.log(2 * (items + 1) ** 2) - 0.2 * items * t0
    return HardInstances(means, budget, allocation, uniform_bound, allocation_bound)


def exact_log_regret(means: Numbers, allocation: Numbers) -> float:
    """ln of the regret when item i is measured `allocation[i]` times, from exact binomial tails.

    For yes/no items, θ = ½ and an allocation fixed in advance. A mean of exactly ½ counts as above.
    """
    means, counts = number_list("means", means), number_list("allocation", allocation)
    if ((means < 0) | (means > 1)).any():
        raise CutlineError("means must lie between 0 and 1: they are the chances of a yes.")
    if len(counts) != len(means) or ((counts < 1) | (counts > MOST_MEASUREMENTS) | (counts % 1 != 0)).any():
        raise CutlineError(
            f"allocation must give each of the {len(means):,} items a whole number of measurements, "
            f"from 1 to {MOST_MEASUREMENTS:,}."
        )
    kinds, kind_of = distinct(means, counts)
    log_errors = np.array([_log_error(means[kind], int(counts[kind])) for kind in kinds])
    return float(np.logaddexp.reduce(log_errors + np.log(np.bincount(kind_of))))


def _log_error(mean: float, n: int) -> float:
    """SciPy's `logcdf` takes the logarithm of a tail that has already underflowed, so sum the terms."""
    from scipy.stats import binom

    fewest_above = (n + 1) // 2
    # Past 5·√n terms from the middle, each is under e⁻⁵⁰ of the first.
    steps = np.arange(5 * math.isqrt(n) + 50)
    wrong_sums = fewest_above - 1 - steps if mean >= 0.5 else fewest_above + steps
    return float(np.logaddexp.reduce(binom.logpmf(wrong_sums, n, mean)))
