"""The quantities and bounds of "Thresholding Bandit with Optimal Aggregate Regret".

Tao, Blanco, Peng and Zhou, NeurIPS 2019. There are K items with values in [0, 1], and a budget T. An item's
gap Δ is the distance from its true mean to the threshold θ. Regret is the expected number of items put on
the wrong side. Budgets and allocations are real numbers here, as in the paper.
"""

from cutline.theory.allocations import (
    floored_allocation,
    floored_level,
    hardness,
    optimal_allocation,
    optimal_level,
    optimal_value,
)
from cutline.theory.band import confidence_band
from cutline.theory.bounds import lower_bound, lsa_allocation, lsa_constant, lsa_level, lsa_upper_bound
from cutline.theory.instances import exact_log_regret, hard_instances

__all__ = [
    "confidence_band",
    "exact_log_regret",
    "floored_allocation",
    "floored_level",
    "hard_instances",
    "hardness",
    "lower_bound",
    "lsa_allocation",
    "lsa_constant",
    "lsa_level",
    "lsa_upper_bound",
    "optimal_allocation",
    "optimal_level",
    "optimal_value",
]
