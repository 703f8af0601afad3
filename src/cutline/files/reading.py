"""Opening any file as a table."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

from cutline.errors import CutlineError, brief
from cutline.files import parquet, text, xlsx
from cutline.files.columns import Columns
from cutline.files.formats import JSON_LOGS, inspect_log, junit, label_studio
from cutline.files.limits import contents, past_limit
from cutline.files.records import Json, record_table
from cutline.files.table import Table
from cutline.wording import listed

FilePath: TypeAlias = str | os.PathLike[str]

FORMATS = ("csv", "tsv", "list", "json", "jsonl", "xlsx", "parquet", "junit", *JSON_LOGS)
_BY_EXTENSION = {
    **{f".{name}": name for name in ("csv", "tsv", "xlsx", "parquet")},
    ".eval": "inspect",
    ".xml": "junit",
    ".xlsm": "xlsx",
}
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|testsuite)")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or has a password. Save it as .xlsx, without one",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"SQLite format 3\0": "a database, not a table. The study comes first on the command line",
    b"%PDF-": "a PDF. Export the table as .csv or .xlsx",
}


def read_table(
    path: FilePath,
    wanted: Collection[str] = ("ticket", "item", "value"),
    columns: Columns = Columns(),  # noqa: B008
    *,
    or_list: bool = False,
    most: tuple[int, str] | None = None,
) -> Table:
    """Read a table or a tool's log. Iterate over the table for a dict of text for each row.

    The header is the row that has the most of the `wanted` headings. `columns` gives the format, the encoding
    and the rows to keep. With `or_list`, a text file that is no such table is a list of items, one a line.
    `most` is a limit on rows and what to call them, so that too many JSON lines are refused unparsed.
    """
    tables = read_tables(path, wanted, columns, or_list=or_list, most=most)
    if len(tables) > 1:
        raise CutlineError(
            f"{path} has such a table on several sheets: {listed([table.sheet for table in tables])}. "
            "Save each as a file of its own, or hide all but one."
        )
    return tables[0]


def read_tables(
    path: FilePath,
    wanted: Collection[str],
    columns: Columns,
    *,
    or_list: bool = False,
    most: tuple[int, str] | None = None,
) -> list[Table]:
    """Like `read_table`, but a workbook gives a table for each sheet that has one."""
    name, suffix = os.fspath(path), Path(path).suffix.lower()
    kind = _named_format(columns.format) if columns.format else _BY_EXTENSION.get(suffix)
    if Path(name).is_dir() and (kind == "junit" or any(Path(name).rglob("*.xml"))):
        return [junit.folder_table(name, wanted, columns.encoding).only(columns.where)]
    data = contents(name)
    tables: list[Table | None]
    if data.startswith(b"PK\x03\x04") and kind == "inspect":
        tables = [inspect_log.archive_table(name, data, wanted)]
    elif data.startswith(b"PK\x03\x04"):
        tables = [*xlsx.read(name, data, wanted)]
    elif data.startswith(b"PAR1") and (kind == "parquet" or data.endswith(b"PAR1")):
        tables = [parquet.read(name, data, wanted)]
    else:
        _refuse_other_formats(name, data, kind)
        if kind == "junit" or (kind is None and _XML.match(data)):
            tables = [junit.table(name, data, wanted, columns.encoding)]
        else:
            data = text.as_utf_8(name, data, columns.encoding)
            if kind == "label-studio" and suffix in (".csv", ".tsv"):
                kind = suffix[1:]
            if kind in ("json", "jsonl", *JSON_LOGS) or (
                not kind and suffix in (".jsonl", ".ndjson", ".json")
            ):
                tables = [_json_table(Json(name, data), kind, wanted, None if columns.where else most)]
            elif kind == "list" or (or_list and kind is None):
                tables = [text.table_or_list(name, data)]
            else:
                tables = [text.separated_table(name, data, wanted, "\t" if kind == "tsv" else ",")]
    found = [label_studio.with_roles(table).only(columns.where) for table in tables if table and table.header]
    if not found:
        raise CutlineError(f"{name} is empty. Check that it is the right file, and that it was saved.")
    return found


def _named_format(typed: str) -> str:
    """Label-Studio, label_studio and labelstudio are one name."""
    names = {name.replace("-", ""): name for name in FORMATS}
    if (found := names.get(re.sub(r"[\W_]", "", typed.lower()))) is None:
        raise CutlineError(f"--format takes one of {', '.join(FORMATS)}, not {brief(typed)}.")
    return found


def _refuse_other_formats(name: str, data: bytes, kind: str | None) -> None:
    for start, what in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise CutlineError(f"{name} is {what}.")
    if data and kind in ("xlsx", "parquet"):
        raise CutlineError(
            f"{name} is not a {'workbook' if kind == 'xlsx' else 'Parquet file'}. Save it again as one, or "
            "say what it is, as in --format csv."
        )


def _json_table(
    document: Json, kind: str | None, wanted: Collection[str], most: tuple[int, str] | None
) -> Table:
    first = document.first()
    if kind is None and ("item" not in first or "resps" in first):
        kind = next((kind for kind, log in JSON_LOGS.items() if log.recognises(first)), None)
    if kind in JSON_LOGS:
        if not JSON_LOGS[kind].recognises(first):
            raise CutlineError(
                f"{document.name} is not {JSON_LOGS[kind].WHAT}. Check the file, and --format."
            )
        try:
            return JSON_LOGS[kind].table(document, wanted)
        except (AttributeError, KeyError, TypeError) as error:
            raise CutlineError(
                f"{document.name} starts like {JSON_LOGS[kind].WHAT}, but part of it is laid out otherwise "
                f"({type(error).__name__}: {error}). Export it again, or read it with --format json."
            ) from None
    if most and document.longer_than(most[0]):
        raise past_limit(document.name, *most)
    table = record_table(document.name, document.rows, wanted, document.unit)
    table.longer_than = document.longer_than
    return table
