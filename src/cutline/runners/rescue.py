"""Keeping what was paid for when an error ends a run, and saying where it is."""

from __future__ import annotations

import contextlib
import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cutline.errors import CutlineError, warn
from cutline.masking import masked
from cutline.runners.outcomes import Ended, note_of
from cutline.study import Driver, Measurement, Ticket
from cutline.wording import counted

# Saving takes about 10 µs a ticket. A long run whose calls are little slower is as quickly made again.
_LONG_RUN, _QUICK_CALL = 100_000, 1e-4


def save_to_file(error: BaseException, driver: Driver, seconds: float) -> None:
    """Copy a study in memory to a temporary file, since the error may end the program."""
    totals = driver.totals
    if not totals.values:
        return
    where = "in this error's `result`"
    if totals.next_serial < max(_LONG_RUN, seconds / _QUICK_CALL):
        with contextlib.suppress(OSError, CutlineError):
            path = Path(tempfile.mkdtemp(prefix="cutline-"), "study.db")
            driver.save_as(path)
            where = f"saved in {path}. To go on from there, give that as storage, or --study in a shell"
    _add_sentence(error, f"What was measured is {where}.")


def attach_unsaved(error: BaseException, unsaved: list[Ended]) -> None:
    """Put the results that the storage refused on the error."""
    rows = [
        (ticket, Measurement(outcome.value, (note := note_of(outcome)) and masked(note), outcome.cost))
        for ticket, outcome in unsaved
        if not outcome.uncounted
    ]
    if not rows:
        return
    error.unsaved = rows  # type: ignore[attr-defined]
    sentence = (
        f"The error's `unsaved` has {counted(len(rows), 'result')} that could not be stored. Give it to "
        "Study.open(...).tell_many once the storage works."
    )
    # The error may end the program, and the temporary folder may be on another disk.
    with contextlib.suppress(OSError):
        path = Path(tempfile.mkdtemp(prefix="cutline-"), "unsaved.csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("ticket", "value", "cost"), *_rows_of_values(rows)])
        sentence += f" The values are also in {path}, for `cutline tell`."
    _add_sentence(error, sentence)


def _rows_of_values(rows: list[tuple[Ticket, Measurement]]) -> Iterator[tuple[str, float, float | None]]:
    """A row for each value. A ticket's cost is on its first."""
    for ticket, result in rows:
        for k, value in enumerate(() if result.value is None else np.atleast_1d(result.value).tolist()):
            yield ticket.id, value, None if k else result.cost


def _add_sentence(error: BaseException, sentence: str) -> None:
    if isinstance(error, CutlineError):
        error.args = (f"{error} {sentence}",)
    elif isinstance(error, SystemExit):  # Python prints no traceback for it, and so no note.
        warn(sentence)
    else:
        error.add_note(sentence)
