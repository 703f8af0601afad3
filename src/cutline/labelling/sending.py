"""Issuing a batch for raters to fill in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from cutline.errors import CutlineError, brief, warn, whole_number
from cutline.files.limits import MOST_RESULTS
from cutline.labelling.sheets import RATER, Destination, check_hidden, holds_nothing_new, write_batch
from cutline.model.raters import rater_rows
from cutline.results.result import verdicts_of
from cutline.storage.tickets import Record
from cutline.study import Driver, Study, reads
from cutline.study.answers import checked_rater
from cutline.wording import amount_text, counted, printable


def send_batch(
    study: Study,
    size: int | None,
    output: Path | None,
    raters: Sequence[str] = (),
    hide: Collection[str] = (),
) -> str:
    """Write `size` new tickets, or if it is None the open ones. Return a few lines that say what was done."""
    raters = list(map(checked_rater, raters))
    if len(set(raters)) < len(raters):
        raise CutlineError(f"--raters names {brief(Counter(raters).most_common(1)[0][0])} twice. Keep one.")
    check_hidden(study, hide)
    records = _open(study, raters, by_rater=RATER in str(output)) if size is None else []
    if size is None and not raters and all(record.rater for record in records):
        raters = sorted({record.rater or "" for record in records})
    to = Destination(output, raters)
    to.check(len(records) if size is None else min(size, int(study.remaining / _least_cost(study))))
    replaced = [path for path in to.paths if path.exists() and path.stat().st_size > 0]
    for path in replaced:
        if not holds_nothing_new(study, path, reissue=size is None):
            raise CutlineError(
                f"{path} exists, and may hold answers or tickets that are still out. Tell it to the study, "
                "or give -o another name. No tickets were issued."
            )
    if size is not None:
        _warn_of_raters(study, raters)
        records = Driver(study).ask(whole_number("-n", size, most=MOST_RESULTS), raters=raters)
    try:
        write_batch(study, records, to, hide)
    except BaseException:
        if size is not None:
            study.release(*map(Driver(study).ticket, records))
        raise
    lines = [
        f"Wrote {counted(len(records), 'ticket')} for {counted(len({r.position for r in records}), 'item')}"
        + (f" to {output}" if output else "")
        + (", replacing a batch that held no new answers." if replaced else ".")
    ]
    if raters:
        loads = Counter(record.rater for record in records)
        lines.append(f"By rater: {', '.join(f'{printable(rater)} {loads[rater]:,}' for rater in raters)}.")
    if records and study.samples > 1:
        lines.append(f"A ticket takes up to {study.samples:,} values: repeat its row for each.")
    if size is not None and len(records) < size:
        lines.append(_why_no_more(study, bool(raters)))
    return "\n".join([*lines, balance(study)])


@reads
def _open(study: Study, raters: Sequence[str], *, by_rater: bool) -> list[Record]:
    records = Driver(study).open_records()
    if raters:
        return [record for record in records if record.rater in raters]
    if by_rater and not (records and all(record.rater for record in records)):
        raise CutlineError(
            f"Not every open ticket has a rater. Name some with --raters, or leave out {RATER}."
        )
    return records


@reads
def _warn_of_raters(study: Study, raters: Sequence[str]) -> None:
    """Name those who are about to get a sheet, though they are suspect, retracted or respelled."""
    driver = Driver(study)
    if not (raters and driver.totals.has_raters):
        return
    rows = rater_rows(driver.settings.question, driver.ratings())
    suspects = {row["rater"] for row in rows if row["suspect"]}
    known = {row["rater"].casefold(): row["rater"] for row in rows}
    for name in raters:
        states = Counter(record.state for record in driver.rated(name))
        if name in suspects:
            cause = "is suspect: their answers have little to do with the other raters'"
        elif states["retracted"] > states["told"]:
            cause = f"has had {counted(states['retracted'], 'answer')} retracted"
        elif not states and (other := known.get(name.casefold())):
            cause = f"is a new rater, and may get items that {brief(other)} has had"
        else:
            continue
        warn(
            f"{brief(name)} {cause}. If they should get no sheet, release their tickets with "
            "`cutline edit --release`."
        )


@reads
def balance(study: Study) -> str:
    spent, budget, remaining = map(amount_text, (study.spent, study.budget, study.remaining))
    if Driver(study).totals.has_costs:
        return (
            f"Spent {spent} of {budget} in costs; {study.pending:,} tickets open, {remaining} left to spend."
        )
    return f"Spent {spent} of {budget}; {study.pending:,} open, {remaining} left to ask."


def _least_cost(study: Study) -> float:
    costs = Driver(study).item_states().costs
    return 1 if costs is None else float(costs.min())


def _why_no_more(study: Study, has_raters: bool) -> str:
    if study.remaining < _least_cost(study):
        return "The budget allows no more. To raise it, use `cutline edit --add-budget`."
    verdicts = verdicts_of(study.result())
    if verdicts.goal.is_met(verdicts.judgement):
        return " ".join(["The study has what it was after.", *verdicts.goal.remarks(verdicts.judgement)])
    if verdicts.goal.guaranteed(verdicts.judgement) is not None:
        return "The proof needs no more in this round. Tell these answers, and ask again."
    if verdicts.is_exact:
        return "No item takes more: each has its answer or a ticket, or is paused, set aside or too costly."
    reasons = "is paused, set aside, settled, too costly or at --max-per-item"
    if has_raters:
        return f"No item takes more: each has had the raters whose sheets have room, or {reasons}."
    return f"No item takes more: each {reasons}."
