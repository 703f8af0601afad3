from __future__ import annotations

from typing import NamedTuple

from cutline.policies.base import Problem, distinct_kind


@distinct_kind
class Uniform(NamedTuple):
    """Equal repeats: the index is n."""

    def prepared(self, problem: Problem) -> Uniform:
        return self

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        return float(n)
