"""Writing records as a table, in the format that the file's extension names."""

from __future__ import annotations

import codecs
import csv
import io
import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutline.errors import CutlineError
from cutline.files import parquet, xlsx
from cutline.files.cells import cell_text, escaped
from cutline.files.reading import FilePath
from cutline.output import explained_write_errors, whole_file
from cutline.results.display import markdown
from cutline.scales import Scale

# Some of a table's rows, as a list for each column.
Chunks: TypeAlias = Iterable[list[list[Any]]]
ByHeading: TypeAlias = Mapping[str, Sequence[Any] | NDArray[Any]]

_ROWS_IN_CHUNK = 4096
# For a whole column at once, with a null around each cell: a cell that starts or ends suspiciously.
_MAY_NEED_ESCAPE = re.compile(r"\0(?:['=+@\ufeff\s-]|(?<=\s\0))")
_SEPARATORS = re.compile(r"[,;\t]")


def write_table(
    path: FilePath, records: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None
) -> None:
    """Write all of the records or, on an error, leave the file as it was.

    The columns are by default the first record's keys. None, NaN and infinity become empty cells.
    """
    records = iter(records)
    first = list(islice(records, 1))
    if columns is None:
        columns = list(first[0]) if first else []
    _write(path, columns, _record_chunks(chain(first, records), columns))


def write_sheets(path: FilePath, sheets: Mapping[str, ByHeading], answers: Scale) -> None:
    """Write tables by column. Only a workbook takes several, and its last column offers the `answers`."""
    tabs = {name: (list(columns), _column_chunks(columns)) for name, columns in sheets.items()}
    if Path(path).suffix.lower() == ".xlsx":
        with whole_file(path) as draft:
            xlsx.write_sheets(draft, tabs, answers)
    else:
        _write(path, *tabs.popitem()[1])


def print_columns(stream: IO[str], columns: ByHeading) -> None:
    _put_separated(stream, ",", list(columns), _column_chunks(columns))
    stream.flush()


def _write(path: FilePath, headings: Sequence[str], chunks: Chunks) -> None:
    check_writable(path)
    with whole_file(path) as draft:
        _WRITERS[Path(path).suffix.lower()](draft, headings, chunks)


def check_writable(path: FilePath, rows: int = 0) -> None:
    """Refuse now what `write_table` would refuse later, after the measurements have been paid for."""
    target = Path(path)
    suffix = target.suffix.lower()
    if suffix not in _WRITERS:
        raise CutlineError(f"{path} names no format. End it with one of {', '.join(_WRITERS)}.")
    if suffix == ".xlsx":
        xlsx.writer()
        xlsx.check_rows(rows)
    elif suffix == ".parquet":
        parquet.library()
    with explained_write_errors(path):
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise CutlineError(f"{path} is a folder or is read-only. Choose another name.")
        tempfile.TemporaryFile(dir=target.resolve().parent).close()


def _record_chunks(records: Iterator[Mapping[str, Any]], headings: Sequence[str]) -> Chunks:
    while some := list(islice(records, _ROWS_IN_CHUNK)):
        yield [_finite([record.get(heading) for record in some]) for heading in headings]


def _column_chunks(columns: ByHeading) -> Chunks:
    for start in range(0, max(map(len, columns.values()), default=0), _ROWS_IN_CHUNK):
        pieces = (column[start : start + _ROWS_IN_CHUNK] for column in columns.values())
        yield [_finite(piece.tolist() if isinstance(piece, np.ndarray) else list(piece)) for piece in pieces]


def _finite(values: list[Any]) -> list[Any]:
    if not any(issubclass(kind, float) for kind in set(map(type, values))):
        return values
    return [None if isinstance(value, float) and not math.isfinite(value) else value for value in values]


def _put_separated(stream: IO[str], separator: str, headings: Sequence[str], chunks: Chunks) -> None:
    for chunk in chain([[[heading] for heading in headings]], chunks):
        # A spreadsheet set to another separator would start a cell, maybe a formula, inside unquoted text.
        quoted = np.zeros(len(chunk[0]) if chunk else 0, bool)
        for column in chunk:
            if not any(issubclass(kind, str) for kind in set(map(type, column))):
                continue
            texts = [value if isinstance(value, str) else "" for value in column]
            joined = "\0".join(["", *texts, ""])
            if _MAY_NEED_ESCAPE.search(joined):
                column[:] = [escaped(value) if isinstance(value, str) else value for value in column]
            if _SEPARATORS.search(joined):
                quoted |= np.fromiter(map(bool, map(_SEPARATORS.search, texts)), bool)
        piece, rows = io.StringIO(), zip(*chunk, strict=True)
        plain = csv.writer(piece, delimiter=separator)
        quoting = csv.writer(piece, delimiter=separator, quoting=csv.QUOTE_ALL)
        for needs_quotes, run in groupby(quoted.tolist()):
            (quoting if needs_quotes else plain).writerows(islice(rows, len(list(run))))
        stream.write(piece.getvalue())


def _write_separated(separator: str, path: Path, headings: Sequence[str], chunks: Chunks) -> None:
    """Excel needs a byte-order mark to read UTF-8. Many scripts trip on one, so plain ASCII gets none."""
    with tempfile.TemporaryFile(dir=path.parent) as body, path.open("wb") as stream:
        with open(body.fileno(), "w", encoding="utf-8", newline="", closefd=False) as text:
            _put_separated(text, separator, headings, chunks)
        body.seek(0)
        if not all(piece.isascii() for piece in iter(lambda: body.read(1 << 20), b"")):
            stream.write(codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, stream)


def _write_json_lines(path: Path, headings: Sequence[str], chunks: Chunks) -> None:
    with path.open("w", encoding="ascii", newline="") as stream:
        for chunk in chunks:
            records = (dict(zip(headings, row, strict=True)) for row in zip(*chunk, strict=True))
            stream.writelines(json.dumps(record) + "\n" for record in records)


def _write_markdown(path: Path, headings: Sequence[str], chunks: Chunks) -> None:
    def cell(value: object) -> str:
        return f"{value:.6g}" if isinstance(value, float) else markdown.escaped(cell_text(value))

    rows = (list(map(cell, row)) for chunk in chunks for row in zip(*chunk, strict=True))
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(markdown.table_lines(headings, rows))


_WRITERS: dict[str, Callable[[Path, Sequence[str], Chunks], None]] = {
    ".csv": partial(_write_separated, ","),
    ".tsv": partial(_write_separated, "\t"),
    ".jsonl": _write_json_lines,
    ".md": _write_markdown,
    ".xlsx": xlsx.write,
    ".parquet": parquet.write,
}
