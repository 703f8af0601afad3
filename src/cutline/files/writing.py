"""Writing records as a table, in the format that the file's extension names."""

from __future__ import annotations

import codecs
import csv
import json
import math
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

from cutline.errors import CutlineError
from cutline.files import parquet, xlsx
from cutline.files.cells import guarded
from cutline.files.reading import FilePath

Rows: TypeAlias = Iterable[Sequence[Any]]


def write_table(
    path: FilePath, records: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None
) -> None:
    """Write all of the records or, on an error, leave the file as it was.

    The columns are by default the first record's keys. None, NaN and infinity become empty cells.
    """
    check_writable(path)
    records = iter(records)
    first = list(islice(records, 1))
    if columns is None:
        columns = list(first[0]) if first else []
    # Resolved, so that a link keeps pointing at the file.
    target = Path(path).resolve()
    draft = target.with_name(f".cutline-{secrets.token_hex(4)}.tmp")
    with _explained(path):
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            _WRITERS[Path(path).suffix.lower()](draft, columns, _rows(chain(first, records), columns))
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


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
    with _explained(path):
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise CutlineError(f"{path} is a folder or is read-only. Choose another name.")
        tempfile.TemporaryFile(dir=target.resolve().parent).close()


@contextmanager
def _explained(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CutlineError(
            f"{path} can't be written: {error.strerror or error}. Check that its folder exists and has "
            "room, and that no other program has the file open."
        ) from None
    except UnicodeEncodeError as error:
        raise CutlineError(f"{path} can't be written: some text is not Unicode ({error.reason}).") from None


def _rows(records: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Iterator[list[Any]]:
    for record in records:
        yield [
            None if isinstance(value, float) and not math.isfinite(value) else value
            for value in map(record.get, columns)
        ]


def print_csv(stream: IO[str], records: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    _put_separated(stream, ",", columns, _rows(records, columns))
    stream.flush()


def _put_separated(stream: IO[str], separator: str, columns: Sequence[str], rows: Rows) -> None:
    plain = csv.writer(stream, delimiter=separator)
    quoting = csv.writer(stream, delimiter=separator, quoting=csv.QUOTE_ALL)
    for row in chain([columns], rows):
        cells = [guarded(value) if isinstance(value, str) else value for value in row]
        # A spreadsheet set to another separator would start a cell, and maybe a formula, at one of these.
        risky = any(isinstance(cell, str) and (";" in cell or "\t" in cell or "," in cell) for cell in cells)
        (quoting if risky else plain).writerow(cells)


def _write_separated(separator: str, path: Path, columns: Sequence[str], rows: Rows) -> None:
    """Excel needs a byte-order mark to read UTF-8. Many scripts trip on one, so plain ASCII gets none."""
    with tempfile.TemporaryFile(dir=path.parent) as body, path.open("wb") as stream:
        with open(body.fileno(), "w", encoding="utf-8", newline="", closefd=False) as text:
            _put_separated(text, separator, columns, rows)
        body.seek(0)
        if not all(piece.isascii() for piece in iter(lambda: body.read(1 << 20), b"")):
            stream.write(codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, stream)


def _write_json_lines(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="ascii", newline="") as stream:
        stream.writelines(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)


_WRITERS: dict[str, Callable[[Path, Sequence[str], Rows], None]] = {
    ".csv": partial(_write_separated, ","),
    ".tsv": partial(_write_separated, "\t"),
    ".jsonl": _write_json_lines,
    ".xlsx": xlsx.write,
    ".parquet": parquet.write,
}
