"""A summary of a table's other columns, to tell a copy from another run with the same scores."""

from __future__ import annotations

import heapq
import re
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from cutline.files.cells import heading_key
from cutline.files.table import Chunk, Table

# For each heading, and each of some items, the hashes of the cells that the item's rows have there.
Fingerprint: TypeAlias = dict[str, dict[str, list[int]]]

_ITEMS, _COLUMNS, _CELLS = 100, 50, 64
# Columns that say what a run gave, or who gave it. Others, such as a time or a status, may change in a copy.
_OF_A_RUN = re.compile(
    r"(?:^|[\W_])(?:output|resp|response|completion|generation|prediction|answer|run|seed|uuid|rater)s?"
    r"(?:$|[\W_](?:id|text|name)$)"
)


class FingerprintMaker:
    """It keeps the items whose ids hash lowest, so that two files keep the same ones."""

    def __init__(self) -> None:
        self._items: dict[int, dict[str, set[int]]] = {}

    def add(
        self, table: Table, chunk: Chunk, ids: Sequence[str], but: Collection[int], rater: int | None
    ) -> None:
        headings = {k: heading_key(heading) for k, heading in enumerate(table.header) if k not in but}
        headings |= {} if rater is None else {rater: "rater"}
        places = sorted((k for k in headings if headings[k]), key=lambda k: not _OF_A_RUN.search(headings[k]))
        if not places:
            return
        hashes = {item: zlib.crc32(item.encode()) for item in set(ids)}
        lowest = heapq.nsmallest(_ITEMS, {*self._items, *hashes.values()})
        self._items = {key: self._items.get(key, {}) for key in lowest}
        kept = {item: self._items[key] for item, key in hashes.items() if key in self._items}
        rows = [row for row, item in enumerate(ids) if item in kept]
        for place in places[:_COLUMNS] if rows else ():
            cells = chunk.column(place)
            for item, cell in {(ids[row], cells[row]) for row in rows}:
                if text := heading_key(table.clean(cell)):
                    kept[item].setdefault(headings[place], set()).add(_hash(text))

    def fingerprint(self) -> Fingerprint:
        found: Fingerprint = {}
        for item, columns in self._items.items():
            for heading, cells in columns.items():
                found.setdefault(heading, {})[str(item)] = heapq.nsmallest(_CELLS, cells)
        return found


def _hash(text: str) -> int:
    """A spreadsheet writes 1.50 as 1.5."""
    with suppress(ValueError):
        text = f"{float(text.replace(',', '.')):.9g}"
    return zlib.crc32(text.encode())


class Difference(NamedTuple):
    heading: str
    is_another_run: bool


def difference(one: Fingerprint, other: Fingerprint) -> Difference | None:
    """A column in which two files disagree, if any. One that merely has more rows doesn't disagree."""
    found = None
    for heading in sorted(one.keys() & other.keys()):
        items = one[heading].keys() & other[heading].keys()
        differing = sum(_disagree(set(one[heading][item]), set(other[heading][item])) for item in items)
        if 2 * differing > len(items) and _OF_A_RUN.search(heading):
            return Difference(heading, True)
        if differing:
            found = Difference(heading, False)
    return found


def _disagree(one: set[int], other: set[int]) -> bool:
    if _CELLS in (len(one), len(other)):
        top = min(max(cells) for cells in (one, other) if len(cells) == _CELLS)
        one, other = ({cell for cell in cells if cell <= top} for cells in (one, other))
    return not (one <= other or other <= one)
