"""Reading text files: separated values and plain lists.

A file is held as UTF-8 bytes and decoded a piece at a time. As one string, a single emoji would make it
four times the size.
"""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, chain, islice

import charset_normalizer
import numpy as np

from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import heading_key
from cutline.files.limits import LONGEST_CELL, LONGEST_LINE, MOST_ROWS, long_cell, past_limit
from cutline.files.table import ROWS_AT_A_TIME, RawRows, Table, find_header

_LINE_END = re.compile(rb"\r\n?|\n")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_BLANK = re.compile(rb"[\s,;]*")
_FENCED = re.compile(rb"```\w*([\r\n].*[\r\n])```\s*", re.DOTALL)
_PIECE = 1 << 18
_TOP_LINES = 200


def as_utf_8(name: str, data: bytes, encoding: str | None = None) -> bytes:
    allowed = [_codec(encoding)] if encoding else ["utf_8", "utf_16", "cp1252"]
    # A cell that says "charset=windows-1252" is no declaration.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=allowed, threshold=10, preemptive_behaviour=False
    )
    # Not `best()`, which ranks "â‚¬5" above "€5".
    match = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    if match is None:
        raise CutlineError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as UTF-8, or name "
            "its encoding with --encoding."
        )
    if match.encoding == "cp1252" and not encoding:
        message = (
            f"{name} is not Unicode, and was read as Windows-1252. If its text comes out garbled, name its "
            "encoding, as in --encoding cp1251 or --encoding gbk."
        )
        warn(message)
    data = data.removeprefix(codecs.BOM_UTF8) if match.encoding == "utf_8" else str(match).encode()
    if len(data) > MOST_ROWS and _line_count(data) > MOST_ROWS + 1:
        raise past_limit(name, MOST_ROWS, "rows")
    # A table copied from a chat comes in a Markdown fence, whose end would pass for an item.
    fenced = _FENCED.fullmatch(data)
    return fenced[1] if fenced else data


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise CutlineError(f"--encoding takes a name such as cp1251 or gbk, not {brief(encoding)}.") from None


def _line_count(data: bytes) -> int:
    return data.count(b"\n") or data.count(b"\r")


def has_more_rows(data: bytes, separator: str | None, above: int, limit: int) -> bool:
    """Whether more than `limit` rows, below the first `above` lines, are sure to be filled in.

    With a separator, line ends inside quotes don't count, nor do rows whose last cell is empty.
    """
    if len(data) <= limit or _line_count(data) <= limit:
        return False
    ends_empty = np.zeros(256, bool)
    ends_empty[list(f" \t\r\n{separator or ''}".encode())] = True
    rows, quotes = 0, 0
    for start in range(0, len(data), 16 * _PIECE):
        piece = np.frombuffer(data[start : start + 16 * _PIECE + 1], np.uint8)
        # The last character of each line that has one. The pieces overlap by a byte, to miss none.
        breaks = (piece == ord("\n")) | (piece == ord("\r"))
        lasts = np.flatnonzero(breaks[1:] & ~breaks[:-1])
        filled = ~ends_empty[piece[lasts]]
        if separator:
            marks = np.flatnonzero(piece[: 16 * _PIECE] == ord('"'))
            filled &= (quotes + np.searchsorted(marks, lasts, side="right")) % 2 == 0
            quotes += len(marks)
        rows += int(filled.sum())
    return rows - above > limit


def lines_of(name: str, data: bytes) -> Iterator[str]:
    def pieces() -> Iterator[io.StringIO]:
        start = 0
        while start < len(data):
            # A character takes up to four bytes.
            found = _LINE_END.search(data, start + _PIECE, start + _PIECE + 4 * LONGEST_LINE)
            end = found.end() if found else len(data)
            if end - start >= _PIECE + 4 * LONGEST_LINE or (
                len(text := data[start:end].decode()) >= _PIECE + LONGEST_LINE
            ):
                raise past_limit(name, LONGEST_LINE, "characters in a line", "Give each row its own line.")
            yield io.StringIO(text, newline="")
            start = end

    return chain.from_iterable(pieces())


def _separated(name: str, data: bytes, separator: str, header_line: int) -> Iterator[RawRows]:
    """Above the header, a line that makes no sense is passed over: it may be a title."""
    csv.field_size_limit(LONGEST_CELL)
    # Were it not strict, a quote left open would swallow the rows after it.
    reader = csv.reader(lines_of(name, data), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        first, fault = reader.line_num + 1, None
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, ROWS_AT_A_TIME))
        except csv.Error as error:
            fault = str(error)
        # Each row's line, and then the line after them.
        lines: Sequence[int] = range(first, first + len(rows) + 1)
        if fault or lines[-1] != reader.line_num + 1:
            lines = list(accumulate(map(_lines_taken, rows), initial=first))
        if rows:
            yield lines[:-1], rows
        if fault and lines[-1] >= header_line:
            if "field limit" in fault:
                raise long_cell(f"{name}, line {lines[-1]}")
            raise CutlineError(
                f"{name}, line {lines[-1]} has a quote that is not closed at the end of its cell. "
                'Put quotes around the whole cell, and double those inside it ("").'
            )
        if not (rows or fault):
            return


def _lines_taken(cells: list[str]) -> int:
    text = ",".join(cells)
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")


def separated_table(name: str, data: bytes, wanted: Collection[str], usual: str) -> Table | None:
    """The separator is the one that brings out the wanted headings; `usual` wins a tie."""
    if _BLANK.fullmatch(data):
        return None
    top = "".join(islice(lines_of(name, data), _TOP_LINES))
    declared = _SEPARATOR_LINE.match(top)
    found = [
        (header, mark)
        for mark in (declared[1] if declared else dict.fromkeys(usual + ",;\t|"))
        if (header := find_header(_separated(name, top.encode(), mark, _TOP_LINES + 1), wanted))
    ]
    if not found:
        # Either every cell is empty, or this says what is wrong with the first row.
        find_header(_separated(name, data, usual, 0), wanted)
        return None
    header, separator = max(found, key=lambda pair: (pair[0].matches, pair[0].width))
    table = Table.under(header, name, partial(_separated, name, data, separator, header.line), "line")
    table.separator, table.longer_than = separator, partial(has_more_rows, data, separator, header.line)
    return table


def table_or_list(name: str, data: bytes) -> Table:
    """A table if it has an `item` heading. Otherwise an id a line, commas and quotes included."""
    with suppress(CutlineError):
        table = separated_table(name, data, ["item"], "\t")
        if table and len(table.header) > 1 and "item" in map(heading_key, table.header):
            return table
    if b"\0" in data:
        raise CutlineError(f"{name} is not a list of ids: it has null characters. Save it as UTF-8 text.")

    def scan() -> Iterator[RawRows]:
        cells, first = lines_of(name, data), 1
        while some := list(islice(cells, ROWS_AT_A_TIME)):
            if len(longest := max(some, key=len)) > LONGEST_CELL:
                raise long_cell(f"{name}, line {first + some.index(longest)}")
            yield range(first, first + len(some)), [[cell] for cell in some]
            first += len(some)

    line, first = next((pair for pair in enumerate(lines_of(name, data), 1) if pair[1].strip()), (0, ""))
    above = line if heading_key(first) == "item" else 0
    longer_than = partial(has_more_rows, data, None, above)
    return Table(name, ["item"], above, scan, clean=str.strip, longer_than=longer_than)
