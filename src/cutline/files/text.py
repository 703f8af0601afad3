"""Reading text files: separated values, JSON lines and plain lists."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import charset_normalizer

from cutline.errors import CutlineError
from cutline.files.cells import heading_key
from cutline.files.limits import LONGEST_CELL, LONGEST_LINE, MOST_COLUMNS, MOST_ROWS, long_cell, past_limit
from cutline.files.table import Row, Table, find_header, text_rows

_LINE_END = re.compile(r"\r\n?|\n")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_BLANK = re.compile(r"[\s,;]*")
_FENCED = re.compile(r"```\w*([\r\n].*[\r\n])```\s*", re.DOTALL)
_CHUNK = 1 << 18
_TOP_LINES = 200


def decode(name: str, data: bytes) -> str:
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # Not `best()`, which ranks "â‚¬5" above "€5".
    match = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    if match is None:
        raise CutlineError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    text = str(match)
    if max(text.count("\n"), text.count("\r")) > MOST_ROWS + 1:
        raise past_limit(name, MOST_ROWS, "rows")
    # A table copied from a chat comes in a Markdown fence, whose end would pass for an item.
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def _lines(name: str, text: str) -> Iterator[str]:
    """Split a piece at a time: one StringIO of the whole would take four bytes a character."""

    def pieces() -> Iterator[io.StringIO]:
        start = 0
        while start < len(text):
            found = _LINE_END.search(text, start + _CHUNK, start + _CHUNK + LONGEST_LINE)
            end = found.end() if found else len(text)
            if end - start >= _CHUNK + LONGEST_LINE:
                raise past_limit(name, LONGEST_LINE, "characters in a line", "Give each row its own line.")
            yield io.StringIO(text[start:end], newline="")
            start = end

    return chain.from_iterable(pieces())


def _separated(name: str, text: str, separator: str, header_line: int) -> Iterator[Row]:
    """Above the header, a line that makes no sense is passed over: it may be a title."""
    csv.field_size_limit(LONGEST_CELL)
    # Were it not strict, a quote left open would swallow the rows after it.
    reader = csv.reader(_lines(name, text), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if line < header_line:
                continue
            if "field limit" in str(error):
                raise long_cell(f"{name}, line {line}") from None
            raise CutlineError(
                f"{name}, line {line} has a quote that is not closed at the end of its cell. "
                'Put quotes around the whole cell, and double those inside it ("").'
            ) from None
        return


def separated_table(name: str, text: str, wanted: Collection[str], usual: str) -> Table | None:
    """The separator is the one that brings out the wanted headings; `usual` wins a tie."""
    if _BLANK.fullmatch(text):
        return None
    declared = _SEPARATOR_LINE.match(text)
    top = "".join(islice(_lines(name, text), _TOP_LINES))
    found = [
        (header, mark)
        for mark in (declared[1] if declared else dict.fromkeys(usual + ",;\t|"))
        if (header := find_header(_separated(name, top, mark, _TOP_LINES + 1), wanted))
    ]
    if not found:
        # Either every cell is empty, or this says what is wrong with the first row.
        find_header(_separated(name, text, usual, 0), wanted)
        return None
    header, separator = max(found, key=lambda pair: (pair[0].matches, pair[0].width))
    scan = partial(_separated, name, text, separator, header.line)
    return Table(name, header.cells, header.line, scan, separator=separator)


def table_or_list(name: str, text: str) -> Table:
    """A table if it has an `item` heading. Otherwise an id a line, commas and quotes included."""
    with suppress(CutlineError):
        table = separated_table(name, text, ["item"], "\t")
        if table and len(table.header) > 1 and "item" in map(heading_key, table.header):
            return table
    if "\0" in text:
        raise CutlineError(f"{name} is not a list of ids: it has null characters. Save it as UTF-8 text.")

    def scan() -> Iterator[Row]:
        for line, cell in enumerate(_lines(name, text), 1):
            if len(cell) > LONGEST_CELL:
                raise long_cell(f"{name}, line {line}")
            yield line, [cell]

    line, first = next(((line, cell) for line, (cell,) in scan() if cell.strip()), (0, ""))
    return Table(name, ["item"], line if heading_key(first) == "item" else 0, scan, clean=str.strip)


def json_table(name: str, text: str) -> Table:
    """An object a line, or one array of objects. The columns are all the keys that any of them has."""
    array = _parsed(name, text, 1) if re.match(r"\s*\[", text) else None
    unit = "line" if array is None else "record"

    def objects() -> Iterator[tuple[int, Any]]:
        if array is not None:
            return enumerate(array, 1)
        lines = enumerate(_lines(name, text), 1)
        return ((number, _parsed(name, line, number)) for number, line in lines if not line.isspace())

    keys: dict[str, object] = {}
    for number, record in objects():
        if not isinstance(record, dict):
            raise CutlineError(f'{name}, {unit} {number} is not a JSON object such as {{"item": "a"}}.')
        keys.update(record)
        if len(keys) > MOST_COLUMNS:
            break
    return Table(
        name,
        list(keys),
        0,
        lambda: text_rows(name, ((number, map(record.get, keys)) for number, record in objects())),
        unit,
        clean=str,
    )


def _parsed(name: str, text: str, line: int) -> Any:
    try:
        document = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            # Half of a surrogate pair could be neither stored nor printed.
            json.dumps(document, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        line += text.rstrip().count("\n", 0, getattr(error, "pos", 0))
        cause = getattr(error, "msg", None) or getattr(error, "reason", "too deep, or too long a number")
        raise CutlineError(
            f"{name}, line {line} is not valid JSON ({cause}). Write one whole object on each line."
        ) from None
    return document
