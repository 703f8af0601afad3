from __future__ import annotations

import math
from typing import NamedTuple

from cutline.compilable import compilable
from cutline.errors import CutlineError, positive_number
from cutline.policies.base import Problem, distinct_kind
from cutline.policies.lsa import lsa_index


@distinct_kind
class KLLSA(NamedTuple):
    """LSA with kl(mean, θ)/2 in place of d², which repairs it for thresholds far from the middle."""

    alpha: float = 1.35

    def prepared(self, problem: Problem) -> KLLSA:
        if not problem.question.scale.bounded:
            raise CutlineError("KL-LSA needs a bounded scale. For normal values it is plain LSA: use 'lsa'.")
        return KLLSA(positive_number("alpha", self.alpha))

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        return lsa_index(self.alpha, n, 0.5 * bernoulli_kl(mean, threshold))


@compilable
def bernoulli_kl(p: float, q: float) -> float:
    yes = p * math.log(p / q) if p > 0.0 else 0.0
    no = (1.0 - p) * math.log((1.0 - p) / (1.0 - q)) if p < 1.0 else 0.0
    return yes + no
