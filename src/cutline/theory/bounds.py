"""Theorem 1's bound on LSA's regret, and Theorem 20's on every policy's."""

from __future__ import annotations

import math

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError
from cutline.theory.allocations import floored_allocation, floored_level, optimal_value
from cutline.theory.domain import Numbers, checked_budget, checked_gaps, checked_parameter


def lsa_upper_bound(gaps: Numbers, budget: float, alpha: float) -> float:
    """Theorem 1: LSA's regret is at most Υ(α)·Σ exp(−λᵢ·Δᵢ²/10).

    For gaps in (0, 1], 0 < α ≤ 8 and T ≥ M·K, where M = max(40/α + 1, 40). The bound is not capped at K,
    and at practical budgets it is far above K: it falls to 1 only at about T = 3,000·H.
    """
    exponents = lsa_allocation(gaps, budget, alpha) * checked_gaps(gaps) ** 2 / 10
    return _exp(_log_constant(alpha) + np.logaddexp.reduce(-exponents))


def lsa_allocation(gaps: Numbers, budget: float, alpha: float) -> Floats:
    """Theorem 1's λ, with shape (K,): Lemma 11's x for c = 2α and the budget T/M.

    For gaps in (0, 1], 0 < α ≤ 8 and T ≥ M·K. It is a device of the proof, not what LSA spends.
    """
    return floored_allocation(gaps, _share(gaps, budget, alpha), 2 * alpha)


def lsa_level(gaps: Numbers, budget: float, alpha: float) -> float:
    """Theorem 1's Λ: Ψ_c for c = 2α and the budget T/M. For gaps in (0, 1], 0 < α ≤ 8 and T ≥ M·K."""
    return floored_level(gaps, _share(gaps, budget, alpha), 2 * alpha)


def lsa_constant(alpha: float) -> float:
    """Theorem 1's Υ(α) = 9.3·q/(q − 1)·exp((2.1α − ln α − 0.5)/(4α)), with q = 2^(1/(8α)).

    For 0 < α ≤ 8. Under about α = 0.002 it is too large for a float, and the result is infinity.
    """
    return _exp(_log_constant(alpha))


def lower_bound(gaps: Numbers, budget: float) -> float:
    """Theorem 20: P₁₆(Δ, T)/4. Every policy has at least this regret on some choice of the items' sides.

    For yes/no items, θ = ½, gaps in (0, ¼] and T ≥ K. It bounds the average, and so the worst, of the 2^K
    choices of sides, not each of them. At a threshold far from ½, such as 0.02, it is false.
    """
    gaps = checked_gaps(gaps)
    # A gap worked out by subtraction may be ¼ plus rounding.
    if gaps.max() > 0.25 + 1e-12:
        raise CutlineError(f"Theorem 20 holds for gaps up to 0.25 only, but one is {gaps.max():.15g}.")
    budget = checked_budget(budget, len(gaps), "Theorem 20 needs a measurement for each item")
    return optimal_value(gaps, budget, 16) / 4


def _checked_alpha(alpha: float) -> float:
    alpha = checked_parameter("alpha", alpha)
    if alpha > 8:
        raise CutlineError(f"Theorem 1 holds for alpha up to 8 only, not {alpha:.15g}.")
    return alpha


def _share(gaps: Numbers, budget: float, alpha: float) -> float:
    """T/M, the part of the budget that the proof accounts for."""
    items, factor = len(checked_gaps(gaps)), max(40 / _checked_alpha(alpha) + 1, 40)
    budget = checked_budget(budget, factor * items, f"Theorem 1 needs {factor:g} measurements for each item")
    return max(budget / factor, items)


def _log_constant(alpha: float) -> float:
    alpha = _checked_alpha(alpha)
    return math.log(9.3 / (1 - 2 ** (-1 / (8 * alpha)))) + (2.1 * alpha - math.log(alpha) - 0.5) / (4 * alpha)


def _exp(exponent: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(exponent))
