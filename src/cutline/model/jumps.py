"""Noticing that the values of many items have jumped at once, as they do when a grader breaks.

It is Page's CUSUM test. Each ticket brings y, the share of its values on one side of a line. With p₀ the
chance of that side in a steady study, and p₁ a much lower one, the evidence for a fall since some ticket is

    S = max(0, S + y·ln(p₁/p₀) + (1 − y)·ln((1 − p₁)/(1 − p₀))).

A study measures again the items that were lucky, so their next values fall even when nothing has changed
(regression to the mean). So p₀ is set low enough that this alone raises no alarm.
"""

from __future__ import annotations

import math
from collections.abc import Hashable

# For a collapse, and for a lesser fall: the factors on the odds of the prediction that give p₀ and p₁.
_ODDS = ((0.5, 0.02), (0.8, 0.2))
# An item's own values are shrunk toward the first values of all the items, by this pseudo-count.
_PSEUDO_COUNT = 10.0
# If p₀ is no higher than the truth, S passes ln(t/α) within t tickets with a chance under α. This α leaves
# the eight tests of a band under 1% together. A run counts as having had some tickets from the start.
_ALPHA, _FEWEST_TICKETS = 1e-3, 100
# A jump takes this many items, if the study has them: one item that changes is no jump.
_ITEMS = 3


class Cusum:
    """One test. `since` is the ticket at which its evidence began to grow."""

    __slots__ = ("_by_item", "_lower", "_steady", "evidence", "since")

    def __init__(self, steady: float, lower: float) -> None:
        self._steady, self._lower = steady, lower
        self.evidence, self.since = 0.0, 0
        self._by_item: dict[Hashable, float] = {}

    def add(self, ticket: int, item: Hashable, p: float, y: float, most: float) -> None:
        """No item adds more than `most`."""
        steady, lower = p * self._steady, p * self._lower
        step = y * math.log(lower / steady) + math.log((1 - p + steady) / (1 - p + lower))
        if not self.evidence:
            if step <= 0:
                return
            self.since, self._by_item = ticket, {}
        step = min(step, most - self._by_item.get(item, 0.0))
        self._by_item[item] = self._by_item.get(item, 0.0) + step
        self.evidence = max(self.evidence + step, 0.0)


class JumpTest:
    """For one line. Give it the tickets in order of issue, which doesn't depend on their own values."""

    def __init__(self, items: int) -> None:
        self._items = min(items, _ITEMS)
        self._tests = [[Cusum(*odds) for odds in _ODDS] for _ in ("fall", "rise")]
        self._seen: dict[Hashable, tuple[int, float]] = {}
        self._firsts, self._firsts_above, self._tickets = 0, 0.0, _FEWEST_TICKETS

    def recall(self, item: Hashable, shares: list[float]) -> None:
        """Take in an item's tickets from before this run."""
        self._seen[item] = len(shares), sum(shares)

    def recall_firsts(self, shares: list[float]) -> None:
        self._firsts, self._firsts_above = len(shares), sum(shares)

    def add(self, ticket: int, item: Hashable, above: float, is_typical: bool) -> tuple[int, bool] | None:
        """If the values have jumped, the ticket at which that began, and whether they rose.

        An item `is_typical` if it was met in random order, so that the others' first values predict its own.
        """
        (n, total), firsts, firsts_above = self._seen.get(item, (0, 0.0)), self._firsts, self._firsts_above
        self._seen[item], self._tickets = (n + 1, total + above), self._tickets + 1
        if not n:
            self._firsts, self._firsts_above = firsts + 1, firsts_above + above
        level = math.log(self._tickets / _ALPHA)
        for rose, tests in enumerate(self._tests):
            y, hits, all_hits = (
                (1 - above, n - total, firsts - firsts_above) if rose else (above, total, firsts_above)
            )
            if (p := _cautious(n, hits, max(all_hits - 1, 0) / (firsts + 1), is_typical)) > 0:
                for test in tests:
                    test.add(ticket, item, p, y, 1.01 * level / self._items)
                    if test.evidence >= level:
                        return test.since, bool(rose)
        return None


def _cautious(n: int, hits: float, usual: float, is_typical: bool) -> float:
    """A low prediction of an item's next value, from its own and from the `usual` first value.

    It leaves out one hit, which may be the very luck that had the item measured again. A typical item that
    has only hits can't be worse than usual, whatever the population.
    """
    others = max(hits - 1, 0.0)
    own = min(others / (n + 1), (others + _PSEUDO_COUNT * usual) / (n + _PSEUDO_COUNT))
    return max(own, usual) if is_typical and hits == n else own
