"""Which items are settled, kept up to date one result at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from cutline.arrays import Ints
from cutline.guarantees.intervals import Bounds, Guarantee, largest_rank, side_penalties, surplus
from cutline.question import Question
from cutline.scales.evidence import Evidence, scatter_of

_ROUNDING = 0.01


def quick_log_e(question: Question, origin: float, *, tight: bool) -> Callable[[int, float, float], float]:
    """From one item's sums to a ceiling on its log e-value. A `tight` one is all but the value itself."""
    ceiling, units = (
        question.scale.log_e_ceiling,
        [question.scale.units(mirrored) for mirrored in (False, True)],
    )
    # For each side, the lines that an item must be shown beyond, and whether they are mirrored.
    sides = [
        [(units[mirrored].working(end), mirrored) for mirrored, end in enumerate(ends) if math.isfinite(end)]
        for ends in question.right_for
    ]
    penalties = (side_penalties(question) * tight).tolist()

    def log_e(n: int, total: float, squares: float) -> float:
        means = [each.working((origin * n + total) / n) for each in units]
        scatter = scatter_of(n, total, squares) / units[0].span ** 2
        return float(
            max(
                min(ceiling(n, means[mirrored], scatter, line, tight) for line, mirrored in lines) - penalty
                for lines, penalty in zip(sides, penalties, strict=True)
            )
        )

    return log_e


class SettledTracker:
    """It ignores tickets that are out: an item that its results so far would settle should wait for them."""

    def __init__(self, question: Question, guarantee: Guarantee, evidence: Evidence) -> None:
        self._question, self._guarantee = question, guarantee
        self._items, self._origin = len(evidence), evidence.origin
        self._needed = self._ranks(evidence)
        self._surplus = surplus(self._needed)
        self._cutoff = 1 if guarantee.strict else largest_rank(self._surplus)
        self._rank_of = functools.lru_cache(maxsize=100_000)(self._rank)
        together = 1 if guarantee.strict else self._items
        least = guarantee.log_e_alone(question, self._items) - math.log(together)
        self._hopeless_under = max(least, guarantee.log_level) - _ROUNDING
        self._ceiling = quick_log_e(question, evidence.origin, tight=False)

    def _ranks(self, evidence: Evidence) -> Ints:
        log_e = Bounds(self._question, self._guarantee, evidence, 0).proof.log_e
        return self._guarantee.ranks_needed(self._question, log_e, self._items)

    def _rank(self, n: int, total: float, squares: float) -> int:
        # Most results leave their item far from settled, which this shows without the cost of arrays.
        if n == 0 or self._ceiling(n, total, squares) < self._hopeless_under:
            return self._items + 1
        evidence = Evidence(np.array([n]), np.array([total]), np.array([squares]), self._origin)
        return int(self._ranks(evidence)[0])

    def is_settled(self, position: int) -> bool:
        return bool(self._needed[position] <= self._cutoff)

    def update(
        self, positions: Collection[int], n: Sequence[int], total: Sequence[float], squares: Sequence[float]
    ) -> set[int]:
        """Take in these items' new evidence. Returns the items that this reopens, besides themselves."""
        before = self._cutoff
        for position in positions:
            old = int(self._needed[position])
            new = self._needed[position] = self._rank_of(n[position], total[position], squares[position])
            if new != old and not self._guarantee.strict:
                self._shift(old, new)
        if self._cutoff >= before:
            return set()
        return set(np.flatnonzero((self._needed > self._cutoff) & (self._needed <= before)).tolist())

    def _shift(self, old: int, new: int) -> None:
        if new < old:
            self._surplus[new:old] += 1
            self._cutoff += 1 + largest_rank(self._surplus[self._cutoff + 1 : old])
        else:
            self._surplus[old:new] -= 1
            if self._surplus[self._cutoff] < 0:
                self._cutoff = largest_rank(self._surplus[: self._cutoff])
