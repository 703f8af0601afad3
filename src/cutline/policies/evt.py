from __future__ import annotations

import math
from typing import NamedTuple

from cutline.policies.apt import APT
from cutline.policies.base import DEFAULT_SIGMA, Problem, distinct_kind, gap


@distinct_kind
class EVT(NamedTuple):
    """Empirical Variance guided Thresholding (Zhong, Huang and Liu 2017), in its parameter-free form.

    After two values of each item, the index is √n·(√(v + d + ε) − √v), for an observed variance v.
    """

    epsilon: float = 0.0
    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> EVT:
        return EVT(*APT(self.epsilon, self.sigma).prepared(problem))

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        if n < 2:
            return -1.0
        v, d = variance / (4.0 * self.sigma * self.sigma), gap(mean, threshold, self.sigma)
        return math.sqrt(n) * (math.sqrt(v + d + self.epsilon) - math.sqrt(v))
