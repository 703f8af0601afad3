"""A budget spent through a host that offers every item once an epoch, to be taken or skipped."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

import anyio

from cutline.items import ItemId
from cutline.result import Result
from cutline.study import Study, Ticket, ask_distinct, ask_for

_Key: TypeAlias = tuple[ItemId, int]

# The share of an epoch that may still be running when the next is chosen, so that a slow call delays none.
_STRAGGLERS = 0.1
_SECONDS_BETWEEN_LOOKS = 0.01


class Epochs:
    """Chooses each epoch's items when its first offer comes. Epochs are counted from 1.

    An offer that waits holds one of the host's slots. So it waits only for attempts that hold their own,
    never for a retry or an offer that is yet to come, and no limit on concurrency can deadlock it.
    """

    def __init__(self, study: Study, epochs: int) -> None:
        self._study, self._epochs = study, epochs
        self._tickets: defaultdict[int, dict[ItemId, Ticket]] = defaultdict(dict)
        self._chosen: set[int] = set()
        self._running: dict[_Key, Callable[[], bool]] = {}
        self._scored: dict[_Key, object] = {}
        self._stragglers = 0
        self._choosing = anyio.Lock()

    async def accept(self, item: ItemId, epoch: int, has_ended: Callable[[], bool]) -> bool:
        """Whether to take an offer. A retry is offered again, and goes on its first attempt's ticket."""
        if epoch not in self._chosen:
            async with self._choosing:
                if epoch not in self._chosen:
                    while self._count_running() > self._stragglers:
                        await anyio.sleep(_SECONDS_BETWEEN_LOOKS)
                    self._choose(epoch)
        if item not in self._tickets[epoch]:
            return False
        if (item, epoch) not in self._scored:
            self._running[item, epoch] = has_ended
        return True

    def _count_running(self) -> int:
        """An error is never reported: it shows as an attempt that has ended. A retry may yet give a value."""
        for (item, epoch), has_ended in list(self._running.items()):
            if has_ended():
                del self._running[item, epoch]
                self._study.fail(self._tickets[epoch][item], "the sample ended without a score")
        return len(self._running)

    def _choose(self, epoch: int) -> None:
        """Every item goes in the first epoch. Ever fewer stay in doubt, so later shares fall as 1/epoch."""
        tickets, left = self._tickets[epoch], int(self._study.remaining)
        share = 1 / sum(epoch / later for later in range(epoch, self._epochs + 1))
        wanted = left if epoch == 1 else math.ceil((left + len(tickets)) * share) - len(tickets)
        tickets.update((ticket.item, ticket) for ticket in ask_distinct(self._study, wanted, but=tickets))
        self._chosen.add(epoch)
        self._stragglers = int(_STRAGGLERS * len(tickets))

    def tell(self, item: ItemId, epoch: int, value: object) -> None:
        """A value may come unoffered, from the log of an earlier try. It was paid for too."""
        if (item, epoch) in self._scored:
            return
        tickets = self._tickets[epoch]
        if item not in tickets:
            (tickets[item],) = ask_for(self._study, [item])
        self._study.tell(tickets[item], value)
        self._scored[item, epoch] = value
        self._running.pop((item, epoch), None)

    def take_over(self, earlier: Epochs) -> None:
        """Count a failed try's values. Older hosts reuse them without a word."""
        for (item, epoch), value in earlier._scored.items():
            self.tell(item, epoch, value)

    def result(self) -> Result:
        self._count_running()
        return self._study.result()
