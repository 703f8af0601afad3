"""Taking in files of answers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from cutline.errors import warn
from cutline.files import Columns
from cutline.files.formats.junit import without_copies
from cutline.files.limits import MOST_RESULTS
from cutline.files.reading import read_tables
from cutline.labelling.answers import FileAnswers, gather_answers
from cutline.labelling.earlier_files import Mode
from cutline.labelling.sending import balance
from cutline.labelling.telling import Receipt, tell_file
from cutline.model.raters import rater_rows
from cutline.results.display.raters import repeats_warning
from cutline.results.display.text import overspent_warning
from cutline.study import Driver, Study, reads, writes


def receive_files(
    study: Study,
    paths: Sequence[Path],
    columns: Columns,
    *,
    mode: Mode,
    free: bool,
    system: str | None = None,
) -> str:
    """Tell the study all of these files or, on an error, none. Return a few lines that say what changed."""
    # Reading takes a while, and keeps no other writer waiting.
    distinct = without_copies(list({path.resolve(): path for path in paths}.values()))
    files = [(_name(path), _read(study, path, columns, free, system)) for path in distinct]
    # A cached reply must meet the run that it came from, whatever the files' order.
    files.sort(key=lambda file: "cached" in file[1].columns)
    receipts = _tell(study, files, mode, free)
    lines = [
        line
        for (name, _), receipt in zip(files, receipts, strict=True)
        for line in _lines(name, receipt, mode)
    ]
    if empty := sum(answers.empty for _, answers in files):
        waiting = " Unanswered tickets stay open." if study.pending and not free else ""
        lines.append(f"Rows with no value, left out: {empty:,}.{waiting}")
    for message in _warnings(study) if any(receipt.new for receipt in receipts) else ():
        warn(message)
    return "\n".join([*lines, balance(study)])


def _name(path: Path) -> str:
    return os.fsencode(path.name or path.resolve().name).decode(errors="replace")


@reads
def _read(study: Study, path: Path, columns: Columns, free: bool, system: str | None) -> FileAnswers:
    tables = read_tables(path, ["ticket", *columns.headings], columns, most=(MOST_RESULTS, "answers"))
    # Tickets in a file of earlier measurements are another study's.
    return gather_answers(Driver(study), tables, columns, tickets=not free, system=system)


@writes
def _tell(study: Study, files: list[tuple[str, FileAnswers]], mode: Mode, free: bool) -> list[Receipt]:
    driver, receipts = Driver(study), list[Receipt]()
    for name, answers in files:
        siblings = [each.source for each in receipts]
        receipts.append(receipt := tell_file(driver, name, answers, mode=mode, free=free, siblings=siblings))
        skipped = driver.records(sorted(set(answers.skipped)))
        receipt.skipped = sum(record.state != "skipped" for record in skipped)
        receipt.known += len(skipped) - receipt.skipped
        study.skip(*map(driver.ticket, skipped))
    return receipts


def _lines(name: str, receipt: Receipt, mode: Mode) -> list[str]:
    counts = {
        "new": receipt.new,
        "corrected": receipt.corrected,
        "retracted": receipt.retracted,
        "skipped": receipt.skipped,
        "already known": receipt.known,
        "cached, and left out": receipt.cached,
    }
    if receipt.new or receipt.corrected or receipt.retracted or receipt.skipped:
        told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        replacing = f", in place of {receipt.same_as}" if receipt.same_as and mode == "replace" else ""
        return [f"Answers from {name}{replacing}: {told}."]
    if receipt.cached:
        return [
            f"Nothing changed: {name} has cached replies for items that have values. Run it with --no-cache."
        ]
    if not receipt.known:
        return [f"Nothing changed: {name} has no answers. Was it saved after it was filled in?"]
    lines = [f"Nothing changed: the {receipt.known:,} answers in {name} were already told."]
    if receipt.same_as and mode != "replace":
        remedy = "give the file another name" if mode else "add --append"
        lines.append(f"They are the same as those of {receipt.same_as}. If they are new, {remedy}.")
    return lines


@reads
def _warnings(study: Study) -> list[str]:
    driver = Driver(study)
    totals, ratings = driver.totals, driver.ratings()
    found = overspent_warning(totals.amount(totals.committed - totals.budget), totals.has_costs)
    if ratings.independent is not None:
        found += repeats_warning(rater_rows(driver.settings.question, ratings))
    return found
