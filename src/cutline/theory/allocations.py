"""Appendix B: the best way to split a budget when the gaps are known.

P_c(Δ, T) is the least Σ exp(−c·xᵢ·Δᵢ²) over xᵢ ≥ 0 with Σ xᵢ = T.
"""

from __future__ import annotations

import numpy as np

from cutline.arrays import Floats
from cutline.theory.domain import Numbers, checked_budget, checked_gaps, checked_parameter


def hardness(gaps: Numbers) -> float:
    """H = Σ Δᵢ⁻², for gaps in (0, 1]."""
    return float(np.sum(checked_gaps(gaps) ** -2))


def optimal_value(gaps: Numbers, budget: float, c: float) -> float:
    """P_c(Δ, T), for gaps in (0, 1], T ≥ 0 and c > 0.

    By Hoeffding's inequality, P₂ bounds the regret of an allocation that is chosen knowing the gaps.
    """
    allocation = optimal_allocation(gaps, budget, c)
    return float(np.sum(np.exp(-c * allocation * checked_gaps(gaps) ** 2)))


def optimal_allocation(gaps: Numbers, budget: float, c: float) -> Floats:
    """Lemma 10's x, which attains P_c, with shape (K,). For gaps in (0, 1], T ≥ 0 and c > 0.

    xᵢ = max(Φ_c − ln Δᵢ⁻¹, 0)/(c·Δᵢ²/2): an item too close to call gets nothing.
    """
    return _fill(gaps, budget, c)[1]


def optimal_level(gaps: Numbers, budget: float, c: float) -> float:
    """Lemma 10's Φ_c, at which `optimal_allocation` sums to T. For gaps in (0, 1], T ≥ 0 and c > 0."""
    return _fill(gaps, budget, c)[0]


def floored_allocation(gaps: Numbers, budget: float, c: float) -> Floats:
    """Lemma 11's x, with shape (K,): the optimal allocation once every gap is raised to at least exp(−Ψ_c).

    For gaps in (0, 1], T ≥ K and c > 0. On the true gaps it loses at most a factor e^c (Lemma 12).
    """
    level = floored_level(gaps, budget, c)
    return _floored_at(level, -np.log(checked_gaps(gaps)), c)


def floored_level(gaps: Numbers, budget: float, c: float) -> float:
    """Ψ_c, at which `floored_allocation` sums to T. For gaps in (0, 1], T ≥ K and c > 0."""
    from scipy.optimize import brentq

    depths, c = -np.log(checked_gaps(gaps)), checked_parameter("c", c)
    budget = checked_budget(budget, len(depths), "Lemma 11 gives every item at least one measurement")

    def excess(level: float) -> float:
        return float(_floored_at(level, depths, c).sum()) - budget

    deepest = float(depths.max())
    if excess(deepest) <= 0:
        # No gap is floored, and from here the sum is linear in the level.
        return deepest - excess(deepest) * c / (2 * hardness(gaps))
    return float(brentq(excess, 0.0, deepest, xtol=1e-15, maxiter=1000))


def _floored_at(level: float, depths: Floats, c: float) -> Floats:
    """Both of Lemma 11's cases at once. An item's depth is ln Δ⁻¹."""
    return np.asarray(np.exp(2 * np.minimum(level, depths)) * (1 + 2 * np.maximum(level - depths, 0) / c))


def _fill(gaps: Numbers, budget: float, c: float) -> tuple[float, Floats]:
    """Φ_c and its allocation, by water-filling: an item joins when the level reaches its depth ln Δ⁻¹."""
    gaps, c = checked_gaps(gaps), checked_parameter("c", c)
    budget = checked_budget(budget, 0, "it counts measurements")
    depths, widths = -np.log(gaps), 2 / (c * gaps**2)
    order = np.argsort(depths)
    open_width = np.cumsum(widths[order])
    spent = np.r_[0.0, np.cumsum(np.diff(depths[order]) * open_width[:-1])]
    last = np.searchsorted(spent, budget, side="right") - 1
    # The rise is kept apart from the depth: for a tiny gap it would vanish in their sum.
    depth, rise = depths[order[last]], (budget - spent[last]) / open_width[last]
    return float(depth + rise), np.where(depths <= depth, (depth - depths + rise) * widths, 0.0)
