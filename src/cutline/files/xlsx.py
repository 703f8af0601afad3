"""Excel workbooks, in and out."""

from __future__ import annotations

import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import IO, Any, TypeAlias

from cutline.errors import CutlineError, brief, import_extra
from cutline.files.cells import unescaped
from cutline.files.limits import LARGEST_WORKBOOK, MOST_SHEET_CELLS, past_limit
from cutline.files.table import RawRows, Table, find_header, text_rows
from cutline.scales import Scale

_Chunks: TypeAlias = Iterable[list[list[Any]]]

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL = 1_048_576, 16_384, 32_767
_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)""")
# In a workbook _x0041_ stands for A, and a control character is written in that way.
_CONTROL = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_OVERLAPPING_CODES = re.compile(rf"_x[0-9a-fA-F]{{4}}(?:_x[0-9a-fA-F]{{4}}|{_CONTROL})")
_USE_CSV = "Use .csv, .jsonl or .parquet."


def read(name: str, data: bytes, wanted: Collection[str]) -> list[Table]:
    """The visible sheets that have the wanted headings."""
    calamine = import_extra("python_calamine", "xlsx", "Reading a workbook")
    try:
        _check_size(name, data)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        found = [
            (header, sheet)
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
            and (header := find_header(_rows(name, sheet := book.get_sheet_by_name(about.name)), wanted))
        ]
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise CutlineError(f"{name} can't be read as a workbook ({error}). Save it again as .xlsx.") from None
    tables = []
    for header, sheet in found:
        # Two wanted headings make a table, whatever other sheets have. One may be a word in some notes.
        if header.matches >= min(2, max(other.matches for other, _ in found)):
            tables.append(Table.under(header, name, partial(_rows, name, sheet), "row"))
            tables[-1].sheets, tables[-1].sheet = len(book.sheet_names), sheet.name
            if not header.matches:
                break
    for table in tables if len(tables) > 1 else ():
        table.name = f"{name}, sheet {brief(table.sheet)}"
    return tables


def _rows(name: str, sheet: Any) -> Iterator[RawRows]:
    return text_rows(name, enumerate(sheet.iter_rows() if sheet.start else (), 1))


def _check_size(name: str, data: bytes) -> None:
    """A small workbook can unpack to any size, and one far cell makes the reader fill in all before it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "content.xml" in archive.namelist() or "xl/workbook.bin" in archive.namelist():
            raise zipfile.BadZipFile("it is in another spreadsheet format")
        if sum(part.file_size for part in archive.infolist()) > LARGEST_WORKBOOK:
            raise past_limit(name, LARGEST_WORKBOOK, "bytes in a workbook, once unpacked", _USE_CSV)
        cells = 0
        for part in archive.infolist():
            with archive.open(part) as stream:
                cells += _extent(stream)
            if cells > MOST_SHEET_CELLS:
                remedy = f"Delete stray cells far from the table. Or: {_USE_CSV}"
                raise past_limit(name, MOST_SHEET_CELLS, "cells in a workbook, empty ones included", remedy)


def _extent(stream: IO[bytes]) -> int:
    """The area from A1 to the last row and column that a part of the workbook names."""
    rows, letters, tail, is_sheet = 0, {b""}, b"", False
    while piece := stream.read(1 << 20):
        is_sheet = is_sheet or b"sheetData" in tail + piece
        if is_sheet and (found := _REFERENCE.findall(tail + piece)):
            letters.update(column[:8] for column, _ in found)
            rows = max(rows, max(int(row[:12]) for _, row in found))
        tail = piece[-64:]
    columns = 0
    for letter in max(letters, key=lambda column: (len(column), column.upper())).upper():
        columns = 26 * columns + letter - ord("A") + 1
    return rows * columns


def writer() -> ModuleType:
    return import_extra("xlsxwriter", "xlsx", "Writing a workbook")


def check_rows(rows: int) -> None:
    """The header takes one more."""
    if rows >= EXCEL_ROWS:
        raise past_limit("The table", EXCEL_ROWS, "rows in an Excel sheet", _USE_CSV)


def can_name_sheet(name: str) -> bool:
    return len(name) <= 31 and not re.search(r"[\x00-\x1f\[\]:*?/\\]|^'|'$|(?i:^history$)", name)


def write(path: Path, headings: Sequence[str], chunks: _Chunks) -> None:
    write_sheets(path, {"Sheet1": (headings, chunks)}, None)


def write_sheets(
    path: Path, sheets: Mapping[str, tuple[Sequence[str], _Chunks]], answers: Scale | None
) -> None:
    xlsxwriter = writer()
    # Built in memory, packed, so that a full disk is an ordinary error from an ordinary write.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch}) as book:
                for name, (headings, chunks) in sheets.items():
                    sheet = book.add_worksheet(name)
                    rows = _fill(
                        book, sheet, headings, (row for some in chunks for row in zip(*some, strict=True))
                    )
                    if rows and answers and answers.bounded:
                        last = len(headings) - 1
                        sheet.data_validation(1, last, rows, last, _choices(answers))
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(packed.getbuffer())


def _choices(scale: Scale) -> dict[str, Any]:
    """Another answer gets only a warning, since `tell --label` can give any word a meaning."""
    low, high = scale.low, scale.high
    rule: dict[str, Any] = {"validate": "decimal", "criteria": "between", "minimum": low, "maximum": high}
    wanted = f"a number from {low:.15g} to {high:.15g}"
    if scale.is_yes_no:
        rule, wanted = {"validate": "list", "source": ["yes", "no", "skip"]}, "yes or no"
    elif low % 1 == high % 1 == 0 and 1 < high - low <= 10:
        rule = {"validate": "list", "source": [*range(int(low), int(high) + 1), "skip"]}
    return rule | {"error_type": "warning", "error_message": f"The answer is {wanted}, or skip."}


def _fill(book: Any, sheet: Any, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """Returns how many rows there were."""
    if len(columns) > EXCEL_COLUMNS:
        raise past_limit("The table", EXCEL_COLUMNS, "columns in an Excel sheet", _USE_CSV)
    # The Text format keeps a cell from turning into a number or a formula when somebody edits it.
    as_text, bold = book.add_format({"num_format": "@"}), book.add_format({"num_format": "@", "bold": True})
    sheet.freeze_panes(1, 0)
    widths = [_put_text(sheet, 0, k, heading, bold) for k, heading in enumerate(columns)]
    line = 0
    for line, row in enumerate(rows, 1):
        check_rows(line)
        for k, value in enumerate(row):
            if isinstance(value, bool):
                sheet.write_boolean(line, k, value)
            # Excel keeps 15 digits of a number.
            elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
                sheet.write_number(line, k, value)
            elif value is not None and value != "":
                widths[k] = max(widths[k], _put_text(sheet, line, k, str(value), as_text))
    for k, width in enumerate(widths):
        sheet.set_column(k, k, min(max(width + 2, 10), 60))
    return line


def _put_text(sheet: Any, line: int, column: int, text: str, style: Any) -> int:
    if unescaped(text) != text:
        text = "'" + text
    # Excel counts an emoji as two characters.
    if 2 * len(text) > EXCEL_CELL and len(text.encode("utf-16-le")) > 2 * EXCEL_CELL:
        raise past_limit(f"Row {line + 1}", EXCEL_CELL, "characters in an Excel cell", _USE_CSV)
    if (text.startswith("<r>") and text.endswith("</r>")) or _OVERLAPPING_CODES.search(text):
        # XlsxWriter would take the one for markup of its own, and half escape the other, unless in pieces.
        if re.search(_CONTROL, text):
            raise CutlineError(f"Row {line + 1} has text that can't be kept in a workbook. {_USE_CSV}")
        pieces = filter(None, re.split("(?<=_)(?=x)", text[2:]))
        sheet.write_rich_string(line, column, text[0], text[1], *pieces, style)
    else:
        sheet.write_string(line, column, text, style)
    return len(text)
