from __future__ import annotations

import math
from typing import NamedTuple

from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind, gap


@distinct_kind
class FWT(NamedTuple):
    """Frank-Wolfe for Thresholding (Ouhamma, Degenne, Gaillard and Perchet 2021), as in its experiments.

    The index is x′ − ln x′ + ln n, where x′ = (1 + √x)² and x = n·d²/(2σ²).
    """

    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> FWT:
        return FWT(checked_sigma(self.sigma, problem))

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        root = 1.0 + math.sqrt(2.0 * n) * gap(mean, threshold, self.sigma)
        return root * root + math.log(n / (root * root))
