"""What a study has found: as files, and as a gate."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from cutline.errors import CutlineError, brief
from cutline.files import check_writable, read_table, write_table
from cutline.files.cells import heading_key
from cutline.jobs.labelling.items import with_details
from cutline.result import Result
from cutline.study import Study
from cutline.verdicts import FIELDS

_HISTORY = ("ticket", "item", "repeat", "state", "value", "note", "late", "free", "time")
_SIDES = ("above", "within", "below")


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
        if "value" in map(heading_key, header) and not any({*own} <= {*header} for own in (FIELDS, _HISTORY)):
            raise CutlineError(f"{path} exists, and may hold answers. Choose another name.")


def write_verdicts(study: Study, result: Result, path: Path) -> None:
    headings, rows = with_details(study, result.records(), FIELDS)
    write_table(path, rows, [*FIELDS, *headings])


def write_history(study: Study, path: Path) -> None:
    write_table(path, study.history(), _HISTORY)


def unmet(result: Result, required: Collection[str]) -> list[str]:
    """A line for each requirement that some item fails. Several sides mean any of them."""
    if unknown := set(required) - {*_SIDES, "settled"}:
        raise CutlineError(f"--require takes above, within, below or settled, not {brief(min(unknown))}.")
    if "within" in required and not isinstance(result.threshold, tuple):
        raise CutlineError("--require within needs a band, and this study has one line. Use above or below.")
    failing = {}
    if sides := [side for side in _SIDES if side in required]:
        failing[" or ".join(sides)] = [verdict.item for verdict in result if verdict.side not in sides]
    if "settled" in required:
        failing["settled"] = [verdict.item for verdict in result if not verdict.settled]
    return [
        f"Not {what}: {len(items):,} of {len(result):,} items: "
        + ", ".join(map(brief, items[:10]))
        + (", …" if len(items) > 10 else "")
        for what, items in failing.items()
        if items
    ]
