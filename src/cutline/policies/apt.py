from __future__ import annotations

import math
from typing import NamedTuple

from cutline.errors import CutlineError, finite_number
from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind, gap


@distinct_kind
class APT(NamedTuple):
    """Anytime Parameter-free Thresholding (Locatelli, Gutzeit and Carpentier 2016): √n·(d + ε)."""

    epsilon: float = 0.05
    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> APT:
        epsilon = finite_number("epsilon", self.epsilon)
        if epsilon < 0:
            raise CutlineError(f"epsilon must be 0 or more, not {epsilon:g}.")
        return APT(epsilon, checked_sigma(self.sigma, problem))

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        return math.sqrt(n) * (gap(mean, threshold, self.sigma) + self.epsilon)
