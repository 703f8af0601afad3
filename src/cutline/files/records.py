"""JSON, and tables made of records: objects whose keys are the columns, and which may be nested."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from cutline.errors import CutlineError
from cutline.files.cells import heading_key
from cutline.files.limits import MOST_COLUMNS, MOST_ROWS, past_limit
from cutline.files.table import Layout, RawRows, Table, text_rows
from cutline.files.text import has_more_rows, lines_of

Record: TypeAlias = Mapping[str, Any]
_ABSENT = object()
# An array; an object whose first line leaves it open; or a lone line, which may be too long for a row.
_ONE_DOCUMENT = re.compile(rb"\s*+(?:\[|\{[^\r\n]*+(?:(?<=[{\[,])[\r\n]|\s*+\Z))")


class Row(NamedTuple):
    """`cells` are the columns. A dotted name is looked for in them, and then in their `source`."""

    line: int
    cells: Record
    source: Record | None = None


class Json:
    """A file of one JSON document, or of one on each line. Its records are the lines, or an array's."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self._data = name, data
        self._whole = self._one_document()
        self.unit = "line" if self._whole is None else "record"

    def _one_document(self) -> list[Any] | None:
        if not _ONE_DOCUMENT.match(self._data):
            return None
        document = self._parsed(self._data.decode(), 1)
        return document if isinstance(document, list) else [document]

    def rows(self) -> Iterator[Row]:
        records: Iterable[tuple[int, Any]] = enumerate(self._whole or (), 1)
        if self._whole is None:
            lines = enumerate(lines_of(self.name, self._data), 1)
            records = ((number, self._parsed(line, number)) for number, line in lines if not line.isspace())
        for number, record in records:
            if not isinstance(record, dict):
                raise CutlineError(
                    f'{self.name}, {self.unit} {number} is not a JSON object such as {{"item": "a"}}.'
                )
            yield Row(number, record)

    def first(self) -> Record:
        return next(self.rows(), Row(0, {})).cells

    def longer_than(self, rows: int) -> bool:
        return has_more_rows(self._data, None, 0, rows) if self._whole is None else len(self._whole) > rows

    def _parsed(self, text: str, line: int) -> Any:
        try:
            document = json.loads(text)
            if "\\ud" in text or "\\uD" in text:
                # Half of a surrogate pair could be neither stored nor printed.
                json.dumps(document, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            line += text.rstrip().count("\n", 0, getattr(error, "pos", 0))
            cause = getattr(error, "msg", None) or getattr(error, "reason", "too deep, or too long a number")
            raise CutlineError(
                f"{self.name}, line {line} is not valid JSON ({cause}). Write one whole object on each line."
            ) from None
        return document


def record_table(
    name: str,
    rows: Callable[[], Iterable[Row]],
    wanted: Collection[str],
    unit: str,
    layout: Layout | None = None,
) -> Table:
    """The columns are all the keys that any row has, and the `wanted` names that reach something in one."""
    keys: dict[str, object] = {}
    sought = {heading_key(heading): heading for heading in wanted}
    reached: list[str] = []
    for count, row in enumerate(rows()):
        if not keys.keys() >= row.cells.keys():
            keys.update(dict.fromkeys(row.cells))
            if len(keys) > MOST_COLUMNS:
                break
            for key in map(heading_key, row.cells):
                sought.pop(key, None)
        if count == MOST_ROWS:
            raise past_limit(name, MOST_ROWS, "rows")
        for key, heading in list(sought.items()):
            if ("." in key or row.source) and _find(row, heading, _ABSENT) is not _ABSENT:
                reached.append(sought.pop(key))
    reached = [heading for heading in reached if heading_key(heading) not in map(heading_key, keys)]

    def cells(row: Row) -> tuple[int, Iterable[object]]:
        own = map(row.cells.get, keys)
        return row.line, [*own, *(_find(row, heading) for heading in reached)] if reached else own

    def scan() -> Iterator[RawRows]:
        return text_rows(name, map(cells, rows()))

    return Table(name, [*keys, *reached], 0, scan, unit, clean=str, layout=layout)


def with_scores(cells: dict[str, Any], scores: Record, wanted: Collection[str]) -> dict[str, Any]:
    """Add a tool's scores to a row's `cells`. A lone score is the `value`, and `scorer` names it."""
    keys = set(map(heading_key, wanted))
    named = {score_heading(name, cells): score for name, score in scores.items()}
    chosen = [name for name in named if len(named) == 1 or {name.casefold(), f"scores.{name}.value"} & keys]
    value = {"value": next(iter(named.values()), None)} if len(named) < 2 else {}
    return {"item": cells["item"], **value, **cells, "scorer": ", ".join(chosen), **named}


def score_heading(name: str, cells: Collection[str]) -> str:
    """A score's column, which must not hide one of the row's other `cells`."""
    key = heading_key(name)
    return f"scores.{name}" if key in cells or key == "scorer" else "value" if key == "value" else name


def _find(row: Row, heading: str, default: object = None) -> object:
    found = reach(row.cells, heading, _ABSENT)
    return reach(row.source, heading, default) if found is _ABSENT else found


def reach(value: object, path: str, default: object = None) -> Any:
    """What a name such as `choices.0.text` leads to. A key may have dots of its own."""
    if isinstance(value, list):
        index, dot, rest = path.partition(".")
        if index.isdecimal() and len(index) < 10 and int(index) < len(value):
            return reach(value[int(index)], rest, default) if dot else value[int(index)]
    elif isinstance(value, dict):
        if path in value:
            return value[path]
        for dot_at in re.finditer(r"\.", path):
            key, rest = path[: dot_at.start()], path[dot_at.end() :]
            if key in value and (found := reach(value[key], rest, _ABSENT)) is not _ABSENT:
                return found
    return default
