from __future__ import annotations

from typing import Any, NamedTuple

from cutline.policies.base import Problem, distinct_kind


@distinct_kind
class Uniform(NamedTuple):
    """Equal repeats: the index is n."""

    def prepared(self, problem: Problem) -> Any:
        return Count()

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        return float(n)


class Count(NamedTuple):
    """`Uniform` with a field, because Numba can't call a method of an empty tuple."""

    unused: float = 0.0

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        return float(n)
