"""Options that say which of a file's columns hold what."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutline.cli._options import number
from cutline.errors import CutlineError, brief

if TYPE_CHECKING:
    from cutline.files.columns import Columns, Meaning


def _option(flag: str, purpose: str, metavar: str = "HEADING") -> Any:
    return typer.Option(flag, metavar=metavar, help=purpose, rich_help_panel="Columns", show_default=False)


ItemColumn = Annotated[
    list[str] | None,
    _option("--item-column", "The ids, if not 'item'. Repeat it for an id in several parts."),
]
ValueColumn = Annotated[str | None, _option("--value-column", "The values, if not 'value'.")]
CountColumn = Annotated[str | None, _option("--count-column", "How often a value was seen, if not 'count'.")]
YesColumn = Annotated[str | None, _option("--yes-column", "Counts of ones, in place of values.")]
NoColumn = Annotated[str | None, _option("--no-column", "Counts of zeros, in place of values.")]
NoteColumn = Annotated[
    str | None, _option("--note-column", "Text to keep, such as the rater, if not 'note'.")
]
Label = Annotated[
    list[str] | None,
    _option("--label", "What a word means: maybe=0, later=empty or broken=failed. Repeat it.", "WORD=VALUE"),
]


def columns(
    item: list[str] | None = None,
    value: str | None = None,
    count: str | None = None,
    yes: str | None = None,
    no: str | None = None,
    labels: list[str] | None = None,
    note: str | None = None,
) -> Columns:
    from cutline.files import Columns

    meanings = dict(map(_label, labels or ()))
    return Columns(tuple(item or ("item",)), value or "value", count, yes, no, note, meanings)


def _label(text: str) -> tuple[str, Meaning]:
    word, equals, meaning = text.rpartition("=")
    if equals and meaning.strip() == "empty":
        return word, "empty"
    if equals and meaning.strip() == "failed":
        return word, "failed"
    try:
        return word, number("label", meaning if equals else "")
    except CutlineError:
        raise CutlineError(
            f"--label takes WORD=NUMBER, WORD=empty or WORD=failed, such as maybe=0, not {brief(text)}."
        ) from None
