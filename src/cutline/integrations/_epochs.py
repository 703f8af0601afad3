"""A budget spent through a host that offers every item once an epoch, to be taken or skipped."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

import anyio

from cutline.items import ItemId
from cutline.results.result import Result
from cutline.storage.tickets import ANSWERED, Record
from cutline.study import Driver, Measurement, Study, Ticket, writes
from cutline.study.core import Distinct

_Key: TypeAlias = tuple[ItemId, int]

# The share of an epoch that may still be running when the next is chosen, so that a slow call delays none.
_STRAGGLERS = 0.1
_SECONDS_BETWEEN_LOOKS = 0.01


class Epochs:
    """Chooses each epoch's items when its first offer comes. Epochs are counted from 1.

    An offer that waits holds one of the host's slots. So it waits only for attempts that hold their own,
    never for a retry or an offer that is yet to come, and no limit on concurrency can deadlock it.

    The study keeps each epoch's tickets under the id of the `run`. When a run is tried again, the host
    reports old values again, or reuses them without a word, and either way they count once.
    """

    def __init__(self, study: Study, epochs: int, run: str) -> None:
        self.study, self._epochs, self._run = study, epochs, run
        self._driver = Driver(study)
        self._tickets: defaultdict[int, dict[ItemId, Ticket]] = defaultdict(dict)
        self._chosen: set[int] = set()
        self._running: dict[_Key, Callable[[], bool]] = {}
        self._scored: set[_Key] = set()
        self._stragglers = 0
        self._choosing = anyio.Lock()
        lots = _recall(study, run)
        self._lots = len(lots)
        for epoch, records in lots:
            for record in (each for each in records if each.state in ANSWERED):
                ticket = self._driver.ticket(record)
                self._tickets[epoch][ticket.item] = ticket
                if record.state == "told":
                    self._scored.add((ticket.item, epoch))

    def _add(self, epoch: int, records: list[Record]) -> None:
        tickets = list(map(self._driver.ticket, records))
        self._tickets[epoch].update((ticket.item, ticket) for ticket in tickets)
        if tickets:
            lot = {"epoch": epoch, "tickets": [ticket.id for ticket in tickets]}
            self._driver.put_extra(f"{self._run} {self._lots}", lot)
            self._lots += 1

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
        """Count the running attempts, and fail those that ended unscored: the host reports no errors."""
        for (item, epoch), has_ended in list(self._running.items()):
            if has_ended():
                del self._running[item, epoch]
                self.study.fail(self._tickets[epoch][item], "the sample ended without a score")
        return len(self._running)

    def _choose(self, epoch: int) -> None:
        """Run every item in the first epoch. Later epochs share the rest in proportion to 1/epoch."""
        tickets, left = self._tickets[epoch], int(self.study.remaining)
        share = 1 / sum(epoch / later for later in range(epoch, self._epochs + 1))
        wanted = left if epoch == 1 else math.ceil((left + len(tickets)) * share) - len(tickets)
        taken = Distinct(self._driver.items.positions_of(tickets))
        self._add(epoch, self._driver.ask(wanted, only=taken))
        self._chosen.add(epoch)
        self._stragglers = int(_STRAGGLERS * len(tickets))

    def tell(self, item: ItemId, epoch: int, measurement: Measurement) -> None:
        """Store a score. One from an earlier try's log may have no ticket yet, and is charged too."""
        if (item, epoch) in self._scored:
            return
        tickets = self._tickets[epoch]
        if item not in tickets:
            self._add(epoch, self._driver.ask_for(self._driver.items.positions_of([item])))
        self.study.tell(tickets[item], measurement)
        self._scored.add((item, epoch))
        self._running.pop((item, epoch), None)

    def result(self) -> Result:
        with self.study:
            self._count_running()
            return self.study.result()

    def finish(self) -> Result:
        """Give back the tickets of offers that never came."""
        self._count_running()
        self.study.release(*self.study.open_tickets())
        return self.result()


@writes
def _recall(study: Study, run: str) -> list[tuple[int, list[Record]]]:
    """The lots of tickets that the run has taken, each with its epoch. Open tickets are given back."""
    driver, lots = Driver(study), list[tuple[int, list[Record]]]()
    study.release(*study.open_tickets())
    while lot := driver.extra(f"{run} {len(lots)}"):
        lots.append((lot["epoch"], driver.find(lot["tickets"])))
    return lots
