"""Which of a table's columns hold what."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from cutline.errors import CutlineError
from cutline.files.table import Table

# A number; or no answer yet; or a measurement that was paid for and gave no value.
Meaning: TypeAlias = float | Literal["empty", "failed"]

ID_JOINER = "/"


@dataclass(frozen=True)
class Columns:
    """The headings to look for, and what words in the value column mean.

    An id spread over several `item` columns is their cells joined by a slash. `count` and `note` are by
    default the columns of those names, if there are any. `yes` and `no` hold counts of ones and of zeros.
    """

    item: tuple[str, ...] = ("item",)
    value: str = "value"
    count: str | None = None
    yes: str | None = None
    no: str | None = None
    note: str | None = None
    labels: Mapping[str, Meaning] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.yes is None) != (self.no is None):
            raise CutlineError("--yes-column and --no-column go together. Give both.")
        if self.yes is not None and (self.count is not None or self.value != "value"):
            raise CutlineError("--yes-column and --no-column replace --value-column and --count-column.")

    @property
    def headings(self) -> list[str]:
        return [name for name in (*self.item, self.value, self.count, self.yes, self.no, self.note) if name]


def id_reader(table: Table, columns: Columns, *, required: bool = True) -> Callable[[int, list[str]], str]:
    """Make the function that gives a row's id."""
    remedy = "Name the column of ids with --item-column, or add a header row."
    places, clean = [table.need(heading, remedy) for heading in columns.item], table.clean
    # Only ids with a slash inside a part can be reached in two ways.
    splits: dict[str, list[str]] = {}

    def read(line: int, cells: list[str]) -> str:
        parts = [clean(cells[place]) for place in places]
        if not any(parts):
            if not required:
                return ""
            raise CutlineError(f"{table.where(line)} has no item. Fill it in, or remove the row.")
        if len(parts) == 1:
            return parts[0]
        item = ID_JOINER.join(parts)
        if item.count(ID_JOINER) >= len(parts) and splits.setdefault(item, parts) != parts:
            raise CutlineError(
                f"{table.where(line)}: {parts} and {splits[item]} join to the same id. Rename one."
            )
        return item

    return read
