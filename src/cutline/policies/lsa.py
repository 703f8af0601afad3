from __future__ import annotations

import math
from typing import NamedTuple

from cutline.compilable import compilable
from cutline.errors import positive_number
from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind, gap


@distinct_kind
class LSA(NamedTuple):
    """The paper's Logarithmic-Sample Algorithm: α·n·d² + ½ ln n, for an observed gap d."""

    alpha: float = 1.35
    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> LSA:
        return LSA(positive_number("alpha", self.alpha), checked_sigma(self.sigma, problem))

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        d = gap(mean, threshold, self.sigma)
        return lsa_index(self.alpha, n, d * d)


@compilable
def lsa_index(alpha: float, n: int, squared_gap: float) -> float:
    return alpha * n * squared_gap + 0.5 * math.log(n)
