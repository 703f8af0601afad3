"""The values and notes behind each item's verdict, for as many items as a page can hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from cutline.masking import masker
from cutline.storage.tickets import Record
from cutline.study import Driver, Study, reads
from cutline.wording import amount_text, printable, without_middle

MOST_ITEMS, MOST_TICKETS, MOST_LETTERS = 5000, 100_000, 3_000_000
MOST_LINES, LONGEST_NOTE = 100, 1000
_VALUES_A_LINE = 50
# Tickets that were given back brought nothing, and are left out.
_STATES = {
    "failed": "failed",
    "told": "",
    "open": "still out",
    "retracted": "retracted",
    "forgotten": "forgotten",
}


@reads
def item_tickets(study: Study, positions: Iterable[int], *, notes: bool) -> dict[int, dict[str, Any]]:
    """For the first of these items. A line is how many tickets were alike, their values, rater and note."""
    driver, mask, tickets, letters = Driver(study), masker(), 0, 0
    has_costs, systems = driver.totals.has_costs, driver.settings.systems or ()
    found: dict[int, dict[str, Any]] = {}
    for position in positions:
        if len(found) == MOST_ITEMS or tickets >= MOST_TICKETS or letters >= MOST_LETTERS:
            break
        records = [record for record in driver.records_of(position) if record.state in _STATES]
        records.sort(
            key=lambda record: (list(_STATES).index(record.state), record.system, record.value or 0.0)
        )
        lines = [
            (count, *line)
            for line, count in Counter(
                _line(each, mask(each.note or "") if notes else "", systems) for each in records
            ).items()
        ]
        # Evenly spaced, or a long list would show its lowest values alone.
        kept = lines[:: -(-len(lines) // MOST_LINES) or 1]
        found[position] = {"lines": kept}
        if left_out := len(records) - sum(line[0] for line in kept):
            found[position]["more"] = left_out
        if has_costs:
            paid = sum(record.charge for record in records if not (record.free or record.state == "open"))
            found[position]["cost"] = amount_text(float(f"{paid:.4g}"))
        tickets += len(records)
        letters += sum(len(text) for line in kept for text in line[1:])
    return found


def _line(record: Record, note: str, systems: Sequence[str]) -> tuple[str, str, str]:
    values, state = record.values, _STATES[record.state]
    text = " ".join(f"{value:.12g}" for value in values[:_VALUES_A_LINE])
    if len(values) > _VALUES_A_LINE:
        text += f" … ({len(values):,} values, with mean {record.value:.6g})"
    system = "" if record.system is None else f"{systems[record.system]}: "
    if len(note) > LONGEST_NOTE:
        note = without_middle(note, LONGEST_NOTE // 2)
    return (
        system + (f"{state} ({text})" if state and text else state or text),
        printable(record.rater or ""),
        "\n".join(printable(line, 10 * LONGEST_NOTE) for line in note.expandtabs(4).splitlines()),
    )
