"""What a study has found, as files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cutline.errors import CutlineError
from cutline.files import check_writable, read_table, write_table
from cutline.files.cells import heading_key
from cutline.items import ItemId
from cutline.labelling.items import with_details
from cutline.results.result import Result
from cutline.study import Driver, Study

_HISTORY = ("ticket", "item", "repeat", "state", "value", "note", "late", "free", "time")
_OF_VERDICTS = ("item", "side", "p_correct", "settled")


def check_outputs(*paths: Path | None) -> None:
    """A slip of the hand must not put verdicts over the only copy of some answers."""
    given = [path for path in paths if path is not None]
    if len({path.resolve() for path in given}) < len(given):
        raise CutlineError("-o and --history name the same file. Give each its own.")
    for path in given:
        check_writable(path)
        try:
            header = read_table(path).header
        except CutlineError:
            continue
        if "value" in map(heading_key, header) and not any(
            {*own} <= {*header} for own in (_OF_VERDICTS, _HISTORY)
        ):
            raise CutlineError(f"{path} exists, and may hold answers. Choose another name.")


def write_verdicts(study: Study, result: Result, path: Path, only: list[ItemId] | None = None) -> None:
    """Every item's, or `only` these, in their order. In Markdown, every item's are summed up in a report."""
    if only is None and path.suffix.lower() == ".md":
        from cutline.report.writing import write_summary

        write_summary(result, path, Driver(study).settings.failure_value)
        return
    records = result.records()
    own = list(records[0])
    if only is not None:
        by_id = {record["item"]: record for record in records}
        records = [by_id[item] for item in only]
    headings, rows = with_details(study, records, own)
    write_table(path, rows, [*own, *headings])


def write_history(study: Study, path: Path) -> None:
    first = next(study.history(), {})
    write_table(path, _row_for_each_value(study.history()), [*dict.fromkeys((*_HISTORY, *first))])


def _row_for_each_value(history: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A ticket's cost stands in the first of its rows."""
    for row in history:
        first, *others = row["value"] if isinstance(row["value"], list) else [row["value"]]
        yield row | {"value": first}
        yield from (row | {"value": value, "cost": None} for value in others)
