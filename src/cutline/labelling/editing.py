"""Changing a study that is under way."""

from __future__ import annotations

from collections.abc import Sequence

from cutline.errors import CutlineError, brief
from cutline.files import ItemsFile
from cutline.labelling.items import add_items, named
from cutline.labelling.sending import balance
from cutline.storage.tickets import ANSWERED
from cutline.study import Driver, Study, writes
from cutline.study.answers import checked_rater
from cutline.wording import amount_text, printable


@writes
def edit(
    study: Study,
    *,
    budget: float | None,
    items: ItemsFile | None,
    pause: Sequence[str],
    resume: Sequence[str],
    forget: Sequence[str],
    retract: Sequence[str],
    retract_notes: Sequence[str],
    retract_raters: Sequence[str],
    release: Sequence[str],
) -> str:
    """Make all of the changes or, on an error, none. Return a line for each."""
    done = []
    if budget is not None:
        study.add_budget(budget)
        done.append(f"Budget raised by {amount_text(budget)}.")
    if items is not None:
        added = add_items(study, items)
        done.append(f"Items added: {added:,}; already there: {len(items.ids) - added:,}.")
    for verb, change, texts in (
        ("paused", study.pause, pause),
        ("resumed", study.resume, resume),
        ("forgotten", study.forget, forget),
    ):
        if texts:
            change(named(study, texts))
            done.append(f"Items {verb}: {len(set(texts)):,}.")
    if retract or retract_notes:
        tickets = {*retract, *_noted(study, retract_notes)}
        live = sum(record.state in ANSWERED for record in Driver(study).find(tickets))
        study.retract(*tickets)
        done.append(f"Results retracted: {live:,}.")
    for rater in dict.fromkeys(retract_raters):
        live = sum(record.state in ANSWERED for record in Driver(study).rated(checked_rater(rater)))
        done.append(f"Results of {printable(rater)} retracted: {live:,}.")
        study.retract(rater=rater)
    if release:
        before = study.pending
        study.release(*(study.open_tickets() if "all" in release else set(release)))
        done.append(f"Tickets released: {before - study.pending:,}.")
    if not done:
        raise CutlineError("There is nothing to change. See `cutline edit --help` for what can be.")
    return "\n".join([*done, balance(study)])


def _noted(study: Study, notes: Sequence[str]) -> list[str]:
    rows = [row for row in study.history() if row["note"] in notes] if notes else []
    if unknown := set(notes) - {row["note"] for row in rows}:
        raise CutlineError(
            f"No result has the note {brief(min(unknown))}. To see the notes, use `cutline status --history`."
        )
    return [row["ticket"] for row in rows]
