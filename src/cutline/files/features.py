"""A table's columns of features: numbers, amounts of money, dates, or else names of groups."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np

from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import heading_key
from cutline.files.numbers import AmountReader, is_amount, is_missing
from cutline.files.table import Chunk, Table
from cutline.items import Column
from cutline.scales import LARGEST_VALUE

# Dates as spreadsheets save them, besides ISO 8601.
_DAYS = (
    *("%Y-%m", "%Y/%m/%d", "%d.%m.%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_LIKE_A_DATE = re.compile(r"\d{1,4}[-/]\d\d?[-/]\d+(?:$|[ T])")


def feature_readers(table: Table, headings: Sequence[str], known: Sequence[str] = ()) -> list[FeatureReader]:
    """In a heading that no column has, * stands for any text. The `known` ones may be absent."""
    names: dict[int, str] = {}
    for heading in headings:
        pattern = re.compile(".*".join(map(re.escape, heading_key(heading).split("*"))))
        places = [k for k, own in enumerate(table.header) if own and pattern.fullmatch(heading_key(own))]
        if table.find(heading) is not None or not places:
            places = [table.need(heading, "Check --feature.")]
        names |= {place: table.header[place] for place in places}
    names |= {found: name for name in known if (found := table.find(name)) is not None}
    return [FeatureReader(table, place, name) for place, name in names.items()]


class FeatureReader:
    """Gathers one feature. An item's rows must agree in it, or leave it empty."""

    def __init__(self, table: Table, place: int, name: str) -> None:
        self._table, self._place, self.name = table, place, name
        self._firsts: dict[object, tuple[int, str]] = {}

    def add(self, chunk: Chunk, ids: Sequence[object]) -> None:
        table, clean = self._table, self._table.clean
        for item, line, cell in zip(ids, chunk.lines, chunk.column(self._place), strict=True):
            first_line, first = self._firsts.setdefault(item, (line, cell)) if cell.strip() else (0, cell)
            if first != cell and clean(first) != clean(cell):
                raise CutlineError(
                    f"{table.where(line)}: {self.name} is {brief(cell)} for {brief(item)}, but "
                    f"{brief(first)} at {table.unit} {first_line}. A feature has one value an item."
                )

    def column(self, ids: Sequence[object]) -> Column:
        """What is missing is NaN among numbers, and None among text. A date is in seconds since 1970."""
        table = self._table
        lines, cells = zip(*(self._firsts.get(item, (0, "")) for item in ids), strict=True)
        texts = {cell: text for cell in dict.fromkeys(cells) if not is_missing(text := table.clean(cell))}
        amounts = {cell: text for cell, text in texts.items() if is_amount(text)}
        dates = {cell: text for cell, text in texts.items() if _LIKE_A_DATE.match(text)}
        if len(texts) / 2 < len(most := max(amounts, dates, key=len)) < len(texts):
            strays, texts = [cell for cell in texts if cell not in most], most
            warn(
                f"{table.where(lines[cells.index(strays[0])])}: {self.name} is {brief(strays[0])}, which is "
                f"no quantity as most of its cells are. Such cells count as unknown: {len(strays):,}."
            )
        if amounts == texts:
            reader = AmountReader(table, self._place, -LARGEST_VALUE, "a finite number")
            return reader.read_cells(lines, [cell if cell in texts else "" for cell in cells])
        if times := self._dates(list(texts.values())):
            return np.array(list(map(dict(zip(texts, times, strict=True)).get, cells)), float)
        return np.array(list(map(texts.get, cells)), object)

    def _dates(self, texts: list[str]) -> tuple[float, ...] | None:
        """None unless all of the texts are dates in one format."""
        readings = set()
        parsers: list[Callable[[str], datetime]] = [datetime.fromisoformat]
        if any(map(str.isdecimal, texts[0])):
            parsers += [partial(_parse_date, day + time) for day in _DAYS for time in _TIMES]
        for parse in parsers:
            with suppress(ValueError, OverflowError):
                dates = (date.replace(tzinfo=date.tzinfo or UTC) for date in map(parse, texts))
                readings.add(tuple(date.timestamp() for date in dates))
        if len(readings) > 1:
            raise CutlineError(
                f"{self._table.name}: the dates under {brief(self.name)}, such as {brief(texts[0])}, could "
                "have the day or the month first. Write them as in 2024-03-31."
            )
        return next(iter(readings), None)


def _parse_date(form: str, text: str) -> datetime:
    return datetime.strptime(text, form)
