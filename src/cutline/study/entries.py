"""A study's tickets by item, for the kinds of value that need more than an item's sums."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from cutline.storage.store import Store
from cutline.storage.tickets import ANSWERED, Record
from cutline.study.billing import expected_cost

_COUNTING = ("open", *ANSWERED)


class Entries:
    """The tickets that are open, or whose results count. Use it within a transaction.

    The history is read once, when it is first needed. After that only the items that another process has
    changed are read again, so a step doesn't get slower as a study grows.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_item: defaultdict[int, dict[int, Record]] = defaultdict(dict)
        self._stale: set[int] = set()
        # A store replaces the tallies whenever it reloads the study, as it does after an error.
        self._loaded_with: object = None
        self.is_loaded = False

    def note(self, records: Iterable[Record]) -> None:
        """This process has issued or changed these tickets. It matters only once the history `is_loaded`."""
        for record in records:
            self._by_item[record.position][record.serial] = record

    def outdate(self, position: int) -> None:
        """Another process has changed this item."""
        if self.is_loaded:
            self._stale.add(position)

    def sums_of(self, position: int) -> tuple[int, float, float]:
        tallies = self._store.state.tallies
        return tallies.n[position], tallies.total[position], tallies.squares[position]

    def entries_of(self, position: int) -> list[Record]:
        """In order of issue."""
        self._catch_up()
        return [record for record in self._by_item[position].values() if record.state in _COUNTING]

    def cost_share_of(self, position: int) -> float:
        """The second system's share of what a ticket of each would cost."""
        state = self._store.state
        if not state.totals.has_costs:
            return 0.5
        return expected_cost(state, position, 1) / expected_cost(state, position) / 2

    def all(self) -> list[Record]:
        """In order of issue."""
        self._catch_up()
        records = (record for item in self._by_item.values() for record in item.values())
        return sorted((each for each in records if each.state in _COUNTING), key=lambda each: each.serial)

    def _catch_up(self) -> None:
        state = self._store.state
        if self._loaded_with is not state.tallies:
            self._by_item.clear()
            self._stale.clear()
            self._loaded_with, self.is_loaded = state.tallies, True
            self.note(self._store.get(range(1, state.totals.next_serial)))
        while self._stale:
            position = self._stale.pop()
            self._by_item[position] = {record.serial: record for record in self._store.records_of(position)}
