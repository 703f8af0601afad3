"""Which of a table's columns hold what."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from cutline.errors import CutlineError
from cutline.files.table import Chunk, Condition, Table

# A number; no answer yet; a measurement that was paid for and gave no value; or a rater's refusal.
Meaning: TypeAlias = float | Literal["empty", "failed", "skip"]

ID_JOINER = "/"


@dataclass(frozen=True)
class Columns:
    """How to read a file: the headings to look for, the rows to keep, and what words mean as values.

    An id spread over several `item` columns is their cells joined by a slash. Several `value` columns give a
    value each. `value`, `count`, `note`, `ticket` and `rater` are by default the columns of those names.
    `yes` and `no` hold counts of ones and of zeros. Without `format`, the file's name and content give it.
    """

    item: tuple[str, ...] = ("item",)
    value: str | tuple[str, ...] = ()
    count: str | None = None
    yes: str | None = None
    no: str | None = None
    note: str | None = None
    labels: Mapping[str, Meaning] = field(default_factory=dict)
    ticket: str | None = None
    rater: str | None = None
    cost: str | None = None
    features: tuple[str, ...] = ()
    where: tuple[Condition, ...] = ()
    format: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if (self.yes is None) != (self.no is None):
            raise CutlineError("--yes-column and --no-column go together. Give both.")
        if self.yes is not None and (self.count is not None or self.values != ("value",)):
            raise CutlineError("--yes-column and --no-column replace --value-column and --count-column.")

    @property
    def values(self) -> tuple[str, ...]:
        return (self.value,) if isinstance(self.value, str) else self.value or ("value",)

    @property
    def headings(self) -> list[str]:
        named = (self.count, self.yes, self.no, self.note, self.ticket, self.rater, self.cost)
        tested = (condition.heading for condition in self.where)
        return [name for name in (*self.item, *self.values, *named, *self.features, *tested) if name]


class IdReader:
    """Reads each row's id. It is empty if all of its parts are."""

    def __init__(self, table: Table, columns: Columns) -> None:
        remedy = "Name the column of ids with --item-column, or add a header row."
        self._table = table
        self._places = [table.need(heading, remedy) for heading in columns.item]
        # The parts of each id that has a slash inside a part, since other parts could join to the same id.
        self._parts: dict[str, tuple[str, ...]] = {}

    def read(self, chunk: Chunk) -> list[str]:
        parts = [self._table.texts(chunk, place) for place in self._places]
        return parts[0] if len(parts) == 1 else list(map(self._joined, chunk.lines, zip(*parts, strict=True)))

    def _joined(self, line: int, parts: tuple[str, ...]) -> str:
        item = ID_JOINER.join(parts)
        if item.count(ID_JOINER) >= len(parts) and self._parts.setdefault(item, parts) != parts:
            raise CutlineError(
                f"{self._table.where(line)}: {list(parts)} and {list(self._parts[item])} join to the same "
                "id. Rename one."
            )
        return item if any(parts) else ""
