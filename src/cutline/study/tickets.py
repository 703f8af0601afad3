"""A ticket as a user holds it, and as a study records it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from cutline.items import ItemId

State: TypeAlias = Literal["open", "told", "failed", "released", "expired", "retracted", "forgotten"]


class Ticket(NamedTuple):
    """Leave to measure `item` once. `repeat` counts the item's tickets from 0, and is never reused."""

    id: str
    item: ItemId
    repeat: int


@dataclass(slots=True)
class Record:
    """One ticket's row in the history. Times are seconds since the epoch.

    `free` marks a row that the budget does not pay for: an imported measurement, or the old value of a
    corrected one. `source` names the file that a value came from.
    """

    serial: int
    position: int
    repeat: int
    state: State
    time: float
    deadline: float | None = None
    value: float | None = None
    note: str | None = None
    late: bool = False
    free: bool = False
    source: str | None = None

    @property
    def is_evidence(self) -> bool:
        """A failure has a value only where the study counts failures as one."""
        return self.value is not None and self.state in ("told", "failed")
