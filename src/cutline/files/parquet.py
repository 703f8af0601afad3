"""Parquet files, in and out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from cutline.errors import CutlineError, import_extra
from cutline.files.limits import LARGEST_FILE, MOST_ROWS, past_limit
from cutline.files.records import Row, record_table
from cutline.files.table import RawRows, Table, text_rows

# A text that repeats is stored once, so a batch can unpack to far more than the file declares.
_READ_BATCH = 256


def library() -> ModuleType:
    import_extra("pyarrow.parquet", "parquet", "A Parquet file")
    return import_extra("pyarrow", "parquet", "A Parquet file")


def read(name: str, data: bytes, wanted: Collection[str]) -> Table:
    arrow = library()
    faults = (arrow.ArrowException, OSError, ValueError)

    def unreadable(error: Exception) -> CutlineError:
        return CutlineError(f"{name} can't be read as Parquet ({error}). Export it again.")

    try:
        file = arrow.parquet.ParquetFile(arrow.BufferReader(data))
    except faults as error:
        raise unreadable(error) from None
    about = file.metadata
    if about.num_rows > MOST_ROWS:
        raise past_limit(name, MOST_ROWS, "rows")
    if sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups)) > LARGEST_FILE:
        raise past_limit(name, LARGEST_FILE, "bytes, once unpacked")

    def values() -> Iterator[tuple[object, ...]]:
        try:
            for batch in file.iter_batches(_READ_BATCH):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
        except faults as error:
            raise unreadable(error) from None

    def scan() -> Iterator[RawRows]:
        return text_rows(name, enumerate(values(), 1))

    def records() -> Iterator[Row]:
        return (Row(line, dict(zip(header, row, strict=True))) for line, row in enumerate(values(), 1))

    header = file.schema_arrow.names
    if any("." in heading and heading not in header for heading in wanted):
        return record_table(name, records, wanted, "row")
    return Table(name, header, 0, scan, "row", str, longer_than=about.num_rows.__gt__)


def write(path: Path, headings: Sequence[str], chunks: Iterable[list[list[Any]]]) -> None:
    """A column's type is known only after its last row, so the columns are gathered in Arrow's form."""
    arrow = library()
    pieces: list[list[Any]] = [[] for _ in headings]
    for chunk in chunks:
        for column, values in zip(pieces, chunk, strict=True):
            try:
                column.append(arrow.array(values))
            except (arrow.ArrowException, OverflowError):
                column.append(arrow.array([None if value is None else str(value) for value in values]))
    arrays = []
    for column in pieces:
        kinds = {piece.type for piece in column} - {arrow.null()}
        if kinds == {arrow.int64(), arrow.float64()}:
            kinds = {arrow.float64()}
        kind = kinds.pop() if len(kinds) == 1 else arrow.string() if kinds else arrow.null()
        arrays.append(arrow.chunked_array([piece.cast(kind) for piece in column], kind))
    with path.open("wb") as stream:
        arrow.parquet.write_table(arrow.table(arrays, names=list(headings)), stream)
