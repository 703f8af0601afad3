"""Telling an outage, in which every call fails, from broken items and from bad luck."""

from __future__ import annotations

import math
from collections.abc import Iterable

from cutline.items import ItemId
from cutline.study import Ticket

# Bounds on the length of a streak that is an outage, and how many working items it must reach.
FEWEST_FAILURES, MOST_FAILURES = 10, 100
ITEMS_TO_BLAME = 4
# Small enough that a run of a million calls is seldom halted by chance.
_CHANCE_OF_BAD_LUCK = 1e-9


class OutageWatch:
    """Follows the calls that have failed since the last value. `streak` has their tickets.

    An outage is a streak that is too long for the failure rate seen before it, and that has spread to
    several items which were not failing already. Before any call has worked, it must spread to more.
    """

    def __init__(self, items: int, *, has_worked: bool = False, broken: Iterable[ItemId] = ()) -> None:
        self.streak: list[Ticket] = []
        self.has_worked = has_worked
        self._items = items
        self._broken = set(broken) if has_worked else set()
        self._newly_broken: set[ItemId] = set()
        self._good_calls = self._failed_calls = self._calls_in_streak = 0

    def worked(self, tickets: list[Ticket]) -> None:
        """One call gave values for these tickets."""
        if self.streak:
            self._failed_calls += self._calls_in_streak
            self._broken |= self._newly_broken
            self.streak, self._newly_broken, self._calls_in_streak = [], set(), 0
        if self._broken:
            self._broken.difference_update(ticket.item for ticket in tickets)
        self._good_calls += 1
        self.has_worked = True

    def failed(self, tickets: list[Ticket]) -> None:
        """One call, on these tickets, gave no value at all."""
        self.streak += tickets
        self._calls_in_streak += 1
        self._newly_broken.update(ticket.item for ticket in tickets if ticket.item not in self._broken)

    @property
    def spares_no_item(self) -> bool:
        return len(self._newly_broken) + len(self._broken) >= self._items

    @property
    def is_outage(self) -> bool:
        if self._calls_in_streak < FEWEST_FAILURES:
            return False
        if not self.has_worked:
            return self.spares_no_item or len(self._newly_broken) >= FEWEST_FAILURES
        rate = (self._failed_calls + 0.5) / (self._failed_calls + self._good_calls + 2)
        too_long = self._calls_in_streak >= min(math.log(_CHANCE_OF_BAD_LUCK, rate), MOST_FAILURES)
        return too_long and (self.spares_no_item or len(self._newly_broken) >= ITEMS_TO_BLAME)
