from __future__ import annotations

import math
from typing import NamedTuple

from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind, gap


@distinct_kind
class EVT(NamedTuple):
    """Empirical Variance guided Thresholding (Zhong, Huang and Liu 2017), in its parameter-free form.

    After two values of each item, the index is √n·(√(v + d) − √v), for an observed variance v.
    """

    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> EVT:
        return EVT(checked_sigma(self.sigma, problem))

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        if n < 2:
            return -1.0
        v = variance / (4.0 * self.sigma * self.sigma)
        return math.sqrt(n) * (math.sqrt(v + gap(mean, threshold, self.sigma)) - math.sqrt(v))
