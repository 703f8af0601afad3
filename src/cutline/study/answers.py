"""Checking what a user tells a study: values, notes, costs and raters, and whether they are new."""

from __future__ import annotations

from array import array
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError, brief
from cutline.items.costs import checked_amount
from cutline.scales import Scale
from cutline.storage.settings import Settings
from cutline.storage.state import StudyState
from cutline.storage.tickets import LONGEST_NOTE, UNSPENT, Answer, Measurement, Record, Ticket, Value

LONGEST_RATER = 200
NUMBERS = frozenset((float, int, bool, np.float64, np.bool_))

# A ticket, its value once read, a note, a cost, a rater, and whether a failure is blameless and uncounted.
Told: TypeAlias = tuple[Ticket | str, Value, str | None, float | None, str | None, bool, bool]


def read_answer(
    state: StudyState, record: Record, value: Any, note: Any = None, cost: Any = None, rater: Any = None
) -> Answer:
    """Check what a user tells of a ticket."""
    if type(value) is Measurement:
        note, cost = value.note if note is None else note, value.cost if cost is None else cost
        value = value.value
    fields = (
        record,
        read_value(state.settings, value, state.items.ids[record.position]),
        None if note is None else _checked_note(note),
        None,
        None if cost is None else checked_amount("cost", cost, least=0.0),
        None if rater is None else checked_rater(rater),
        False,
    )
    # A named tuple's own constructor takes twice as long.
    return tuple.__new__(Answer, fields)


def checked_rows(results: Iterable[Sequence[Any]], key: str) -> list[Sequence[Any]]:
    rows: list[Sequence[Any]] = list(results.items() if isinstance(results, dict) else results)
    for row in rows:
        if not isinstance(row, (tuple, list)) or isinstance(row, Ticket) or not 2 <= len(row) <= 5:
            raise CutlineError(
                f"A result is ({key}, value), which a note, a cost and a rater may follow, not {brief(row)}."
            )
    return rows


def _checked_note(given: object) -> str:
    note = str(given)
    if len(note) > LONGEST_NOTE:
        raise CutlineError(f"A note of {len(note):,} characters is past the limit of {LONGEST_NOTE:,}.")
    return note


def checked_rater(rater: object) -> str:
    """A rater's name as text. The number 7 is the rater "7", as it would be in a file."""
    name = str(rater) if isinstance(rater, (str, int, np.integer)) and not isinstance(rater, bool) else ""
    if not 0 < len(name := name.strip()) <= LONGEST_RATER:
        raise CutlineError(f"A rater is a name of 1 to {LONGEST_RATER} characters, not {brief(rater)}.")
    return name


def system_number(settings: Settings, name: object) -> int | None:
    """0 or 1 for the name of one of a study's two systems. None in a study of one."""
    if not settings.systems:
        if name is not None:
            raise CutlineError(f"This study doesn't compare systems, so leave out the system {brief(name)}.")
        return None
    if name not in settings.systems:
        problem = "The values need a system" if name is None else f"There is no system {brief(name)}"
        raise CutlineError(f"{problem}. Give {' or '.join(map(brief, settings.systems))} as the system.")
    return settings.systems.index(name)


def read_value(settings: Settings, value: Any, item: object) -> Value:
    """None if there is no value. Otherwise a number; or, if tickets bring several values, an array of them.

    Missing ones among several are left out, unless the study has a `failure_value` to count them as.
    """
    scale = settings.value_scale
    if type(value) in NUMBERS and settings.samples == 1 and scale.holds(value):
        return float(value)
    if not _is_several(value):
        number = scale.read(value, item)
        return number if number is None or settings.samples == 1 else array("d", [number])
    if isinstance(value, (list, tuple)) and Measurement in map(type, value):
        raise CutlineError(
            f"Item {brief(item)} gave a list of Measurements, but a ticket takes one. Put the values inside "
            "it, as in Measurement([1, 0, 1], note=..., cost=...), in a study with that many samples."
        )
    if len(value) > settings.samples:
        raise CutlineError(
            f"Item {brief(item)} gave {len(value):,} values, but a ticket of this study takes at most "
            f"{settings.samples:,}. To take that many, start a study with samples={len(value)}."
        )
    if settings.samples == 1:
        return scale.read(next(iter(value), None), item)
    numbers = _plain_numbers(scale, value)
    if numbers is None:
        read = [scale.read(each, item) for each in value]
        if read.count(None) == len(read):
            return None
        filled = (settings.failure_value if number is None else number for number in read)
        return array("d", [number for number in filled if number is not None])
    return array("d", numbers.tobytes())


def _is_several(value: object) -> bool:
    """A list, an array, a series or a tensor."""
    return bool(getattr(value, "shape", ())) or isinstance(value, (list, tuple, array, range, deque))


def _plain_numbers(scale: Scale, values: Any) -> Floats | None:
    """Convert a NumPy array at once, if none of its values is missing or off the scale."""
    if not (type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf" and values.size):
        return None
    numbers: Floats = values.astype(np.float64, copy=False)
    if values.dtype.kind == "b" and scale.is_yes_no:
        return numbers
    if scale.is_yes_no:
        return numbers if np.count_nonzero(numbers == (numbers > 0)) == len(numbers) else None
    inside = np.count_nonzero((numbers >= scale.low) & (numbers <= scale.high))
    return numbers if inside == len(numbers) else None


def value_text(value: Value) -> str:
    if value is None:
        return "a failure"
    if isinstance(value, array):
        shown = ", ".join(f"{number:.15g}" for number in value[:10])
        return f"[{shown}{', …' if len(value) > 10 else ''}]"
    return f"{value:.15g}"


def sort_out(
    answers: Sequence[Answer], ticket_of: Callable[[Record], Ticket]
) -> tuple[Sequence[Answer], Sequence[Answer]]:
    """Return the new answers, and the known ones that add a cost or a rater. A contradiction is an error."""
    if len(answers) == 1 and answers[0].record.state == "open":
        return answers, ()
    news: dict[int, Answer] = {}
    additions: dict[int, Answer] = {}
    for answer in answers:
        record = answer.record
        earlier = news.get(record.serial)
        if earlier is not None and (earlier.value is not None or answer.value is None):
            news[record.serial] = _merged(earlier, answer, ticket_of)
        elif record.state in UNSPENT or (
            record.state != "told"
            and answer.value is not None
            and (record.state == "failed" or not _repeats(answer, record))
        ):
            news[record.serial] = answer
        elif record.state == "told" or (record.state == "failed" and answer.cost is not None):
            known = _as_answer(record)
            # A call that is tried again, and fails again, may well cost something else.
            if record.state == "failed":
                known = known._replace(cost=None)
            merged = _merged(additions.get(record.serial, known), answer, ticket_of)
            if (merged.cost, merged.rater) != (record.cost, record.rater):
                additions[record.serial] = merged
    return list(news.values()), list(additions.values())


def _merged(first: Answer, second: Answer, ticket_of: Callable[[Record], Ticket]) -> Answer:
    """Combine two answers for one ticket. They must agree on the value, and on any cost or rater."""
    if first.value != second.value:
        clash = "value", value_text(first.value), value_text(second.value)
    elif first.cost is not None and second.cost not in (None, first.cost):
        clash = "cost", f"{first.cost:.15g}", f"{second.cost:.15g}"
    elif first.rater is not None and second.rater not in (None, first.rater):
        clash = "rater", brief(first.rater), brief(second.rater)
    else:
        cost = second.cost if first.cost is None else first.cost
        return first._replace(cost=cost, rater=first.rater or second.rater)
    ticket, (what, old, new) = ticket_of(first.record), clash
    raise CutlineError(
        f"Ticket {ticket.id} (item {brief(ticket.item)}) already has the {what} {old}, and now "
        f"came with {new}. The first {what} stays; to correct it, retract it first."
    )


def _as_answer(record: Record) -> Answer:
    value = None if record.state == "failed" else record.brought
    return Answer(record, value, record.note, record.source, record.cost, record.rater)


def _repeats(answer: Answer, record: Record) -> bool:
    """Whether an answer only says again what was taken back, as a file that is told twice does."""
    return (
        answer.value == record.brought
        and answer.cost in (None, record.cost)
        and answer.rater in (None, record.rater)
    )
