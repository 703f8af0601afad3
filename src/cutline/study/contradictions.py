"""An exact value is the truth, so an item can't have two different ones."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from cutline.errors import CutlineError, brief
from cutline.storage.store import Store
from cutline.storage.tickets import ANSWERED, Answer, Record


def refuse_contradictions(store: Store, answers: Iterable[Answer]) -> None:
    """Check answers that are about to be stored, against the study's values and against each other."""
    state, settings = store.state, store.state.settings
    by_item: dict[int, list[Record]] = {}

    def is_exact(record: Record) -> bool:
        return record.state in ANSWERED and record.value is not None and settings.kind.is_exact(record.rater)

    for answer in answers:
        value = settings.failure_value if answer.value is None else cast(float, answer.value)
        new = replace(answer.record, state="told", value=value, rater=answer.rater or answer.record.rater)
        if not is_exact(new):
            continue
        if new.position not in by_item:
            history = store.records_of(new.position) if state.tallies.n[new.position] else []
            by_item[new.position] = list(filter(is_exact, history))
        for old in by_item[new.position]:
            if (
                old.system == new.system
                and old.value != new.value
                and (old.serial != new.serial or not new.serial)
            ):
                raise CutlineError(
                    f"Item {brief(state.items.ids[new.position])} has two exact values: "
                    f"{_text(old, state.token)}, and {_text(new, state.token)}. Correct the new one, or "
                    "retract the first. If values can differ like this, they aren't exact."
                )
        by_item[new.position].append(new)


def _text(record: Record, token: str) -> str:
    rater = f" from {brief(record.rater)}" if record.rater else ""
    ticket = f" on ticket {token}-{record.serial}" if record.serial else ""
    return repr(record.value).removesuffix(".0") + rater + ticket
