"""A file of answers, to be told to a study."""

from __future__ import annotations

from typing import NamedTuple

from cutline.errors import CutlineError
from cutline.files.columns import Columns, id_reader
from cutline.files.limits import MOST_RESULTS, past_limit
from cutline.files.measurements import measurement_rows, value_reader
from cutline.files.table import Table
from cutline.question import Scale
from cutline.study.batches import Entry
from cutline.study.study import LONGEST_NOTE


class Answers(NamedTuple):
    """`empty` counts the rows that have no value yet."""

    entries: list[Entry]
    empty: int


def read_answers(table: Table, scale: Scale, columns: Columns, *, tickets: bool = True) -> Answers:
    """Each row has a ticket, an item, or both."""
    ticket_at = table.find("ticket") if tickets else None
    note_at = table.need(columns.note, "Check --note-column.") if columns.note else table.find("note")
    has_ids = ticket_at is None or columns.item != ("item",) or table.find("item") is not None
    read_id = id_reader(table, columns, required=False) if has_ids else None
    read_values, clean = value_reader(table, scale, columns), table.clean
    entries: list[Entry] = []
    empty = 0
    for line, cells in measurement_rows(table):
        ticket = "" if ticket_at is None else cells[ticket_at].strip().lower()
        item = read_id(line, cells) if read_id else ""
        note = "" if note_at is None else clean(cells[note_at])
        if len(note) > LONGEST_NOTE:
            raise past_limit(table.where(line), LONGEST_NOTE, "characters in a note", "Shorten it.")
        before = len(entries)
        for value, count in read_values(line, cells, item or ticket):
            if value == "empty":
                empty += 1
            elif not (ticket or item):
                raise CutlineError(f"{table.where(line)} has no ticket or item. Fill one in, or remove it.")
            elif len(entries) + count > MOST_RESULTS:
                raise past_limit(table.name, MOST_RESULTS, "answers")
            else:
                entries += [
                    Entry(line, ticket, item, None if value == "failed" else value, note or None)
                ] * count
        if ticket and len(entries) > before + 1:
            raise CutlineError(
                f"{table.where(line)} counts several answers, but a ticket takes one. Remove the ticket "
                "column, or the counts."
            )
    return Answers(entries, empty)
