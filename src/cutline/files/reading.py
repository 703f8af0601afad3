"""Opening any file as a table."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

from cutline.errors import CutlineError
from cutline.files import parquet, text, xlsx
from cutline.files.limits import LARGEST_FILE, past_limit
from cutline.files.table import Table

FilePath: TypeAlias = str | os.PathLike[str]

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or has a password. Save it as .xlsx, without one",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"SQLite format 3\0": "a database, not a table. The study comes first on the command line",
    b"%PDF-": "a PDF. Export the table as .csv or .xlsx",
}


def read_table(
    path: FilePath, wanted: Collection[str] = ("ticket", "item", "value"), *, or_list: bool = False
) -> Table:
    """Read CSV, TSV, JSON lines, xlsx or Parquet. Iterate over the table for a dict of text for each row.

    The header is the row that has the most of the `wanted` headings. With `or_list`, a text file that is
    no such table is a list of items, one a line.
    """
    name, suffix = os.fspath(path), Path(path).suffix.lower()
    data = _contents(name)
    table: Table | None
    if data.startswith(b"PK\x03\x04"):
        table = xlsx.read(name, data, wanted)
    elif data.startswith(b"PAR1") and (suffix == ".parquet" or data.endswith(b"PAR1")):
        table = parquet.read(name, data)
    else:
        for start, what in _OTHER_FORMATS.items():
            if data.startswith(start):
                raise CutlineError(f"{name} is {what}.")
        content = text.as_utf_8(name, data)
        if suffix in (".jsonl", ".ndjson", ".json"):
            table = text.json_table(name, content)
        elif or_list and suffix not in (".csv", ".tsv"):
            table = text.table_or_list(name, content)
        else:
            table = text.separated_table(name, content, wanted, "\t" if suffix == ".tsv" else ",")
    if table is None or not table.header:
        raise CutlineError(f"{name} is empty. Check that it is the right file, and that it was saved.")
    return table


def _contents(name: str) -> bytes:
    try:
        with Path(name).open("rb") as stream:
            # A pipe has no size until it has been read.
            size = os.fstat(stream.fileno()).st_size
            pieces, length = [], 0
            while max(size, length) <= LARGEST_FILE and (piece := stream.read(max(size - length, 1 << 20))):
                pieces.append(piece)
                length += len(piece)
    except OSError as error:
        raise CutlineError(f"{name} can't be read: {error.strerror}. Check the path.") from None
    if max(size, length) > LARGEST_FILE:
        raise past_limit(name, LARGEST_FILE, "bytes")
    return b"".join(pieces)
