"""Where the scheduler keeps the entries of items that some raters have had.

A rater who is far ahead of the others has had most of the items at the front of the queue. If those stayed
there, each of that rater's asks would pass over them all again.
"""

from __future__ import annotations

import heapq
from collections import defaultdict


class Parking:
    """A heap of entries for each set of raters who are known to have had their items."""

    def __init__(self) -> None:
        self._heaps: defaultdict[frozenset[str], list[int]] = defaultdict(list)
        self.had: dict[int, frozenset[str]] = {}

    def park(self, entry: int, position: int, rater: str) -> None:
        raters = self.had[position] = self.had.get(position, frozenset()) | {rater}
        heapq.heappush(self._heaps[raters], entry)

    def heaps_for(self, rater: str | None) -> list[list[int]]:
        """Those whose items this rater may not have had."""
        return [heap for raters, heap in self._heaps.items() if heap and rater not in raters]
