"""A file of answers as a list of entries."""

from __future__ import annotations

from itertools import repeat
from typing import NamedTuple

from cutline.files.columns import Columns
from cutline.files.measurements import stream_answers
from cutline.files.table import Table
from cutline.question import Scale
from cutline.study.batches import Entry


class Entries(NamedTuple):
    entries: list[Entry]
    empty: int


def read_answers(table: Table, scale: Scale, columns: Columns, *, tickets: bool = True) -> Entries:
    chunks = list(stream_answers(table, scale, columns, tickets=tickets))
    entries = [
        Entry(line, ticket, item, None if value != value else value, note or None)
        for some in chunks
        for line, value, ticket, item, note in zip(
            some.lines.tolist(),
            some.values.tolist(),
            some.tickets or repeat(""),
            some.items or repeat(""),
            some.notes or repeat(""),
            strict=False,
        )
    ]
    return Entries(entries, sum(some.empty for some in chunks))
