"""Telling a study the outcomes of calls. They have been checked already, so this is quicker than `tell`."""

from __future__ import annotations

from typing import TypeAlias

from cutline.runners.outcomes import Outcome, stored_note
from cutline.study import Study, Ticket, core_of
from cutline.study.tickets import Answer
from cutline.study.transactions import writes_idempotently

Ended: TypeAlias = tuple[Ticket, Outcome]


@writes_idempotently
def store_value(study: Study, ticket: Ticket, outcome: Outcome) -> None:
    core = core_of(study)
    core.answer([Answer(core.find([ticket])[0], outcome.value, None, None, outcome.cost)])


@writes_idempotently
def store(study: Study, ended: list[list[Ended]]) -> None:
    """`ended` has a list for each call."""
    core, tallies = core_of(study), core_of(study).state.tallies
    for results in ended:
        records = core.find([ticket for ticket, _ in results])
        # When several tickets fail together no one item is to blame, so none comes nearer being set aside.
        blameless = len(results) > 1 and all(outcome.value is None for _, outcome in results)
        core.answer(
            [
                Answer(record, outcome.value, stored_note(outcome), None, outcome.cost)
                for record, (_, outcome) in zip(records, results, strict=True)
            ]
        )
        for record in records if blameless else ():
            core.set_paused(record.position, tallies.paused[record.position])
