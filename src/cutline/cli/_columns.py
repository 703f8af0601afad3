"""Options that say how to read a file, and which of its columns hold what."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from cutline.cli._options import number, shared_options
from cutline.errors import CutlineError, brief

if TYPE_CHECKING:
    from cutline.files.columns import Columns as Columns
    from cutline.files.columns import Meaning
    from cutline.files.table import Condition
else:
    # Annotations are evaluated at start-up, when the reader is not yet imported.
    Columns = Any

# Each is a list, since otherwise all but the last of a repeated option would be dropped in silence.
_Given: TypeAlias = list[str] | None
_FORMATS = "inspect, promptfoo, lm-eval, label-studio, junit, csv, tsv, json, xlsx, parquet or list"


def _option(purpose: str, metavar: str = "HEADING") -> Any:
    return typer.Option(metavar=metavar, help=purpose, rich_help_panel="Reading the file", show_default=False)


def _columns(
    *,
    item_column: Annotated[_Given, _option("The ids, if not 'item'. Repeat it for an id in parts.")] = None,
    value_column: Annotated[_Given, _option("The values, if not 'value'. Repeat it for several.")] = None,
    count_column: Annotated[_Given, _option("How often a value was seen, if not 'count'.")] = None,
    yes_column: Annotated[_Given, _option("Counts of ones, in place of values.")] = None,
    no_column: Annotated[_Given, _option("Counts of zeros, in place of values.")] = None,
    note_column: Annotated[_Given, _option("Text to keep with each answer, if not 'note'.")] = None,
    ticket_column: Annotated[_Given, _option("The tickets, if not 'ticket'.")] = None,
    rater_column: Annotated[_Given, _option("Who gave each answer, if not 'rater'.")] = None,
    cost_column: Annotated[_Given, _option("What a ticket costs, or what it did cost.")] = None,
    feature: Annotated[_Given, _option("Something known of each item. Repeat it.")] = None,
    label: Annotated[
        _Given,
        _option(
            "What a word means: maybe=0, later=empty, unsure=skip or broken=failed. Repeat it.", "WORD=VALUE"
        ),
    ] = None,
    where: Annotated[
        _Given, _option("Keep only these rows, or with != all but these. Repeat it.", "HEADING=VALUE")
    ] = None,
    format: Annotated[_Given, _option(f"If the file doesn't show it: {_FORMATS}.", "NAME")] = None,
    encoding: Annotated[_Given, _option("If the text is not Unicode: cp1251, gbk and so on.", "NAME")] = None,
) -> Columns:
    from cutline.files import Columns

    return Columns(
        item=tuple(item_column or ("item",)),
        value=tuple(value_column or ()),
        count=_single("count-column", count_column),
        yes=_single("yes-column", yes_column),
        no=_single("no-column", no_column),
        note=_single("note-column", note_column),
        ticket=_single("ticket-column", ticket_column),
        rater=_single("rater-column", rater_column),
        cost=_single("cost-column", cost_column),
        features=tuple(feature or ()),
        labels=_labels(label or []),
        where=tuple(map(_condition, where or ())),
        format=_single("format", format),
        encoding=_single("encoding", encoding),
    )


_ANY_FILE = (
    "item_column",
    "value_column",
    "ticket_column",
    "rater_column",
    "cost_column",
    "where",
    "format",
    "encoding",
)
_VALUES = ("count_column", "yes_column", "no_column", "label")

# Each gives a command these options, in the place of its keyword `columns`.
reading_items = shared_options("columns", _columns, (*_ANY_FILE, "feature"))
reading_a_log = shared_options("columns", _columns, (*_ANY_FILE, *_VALUES, "feature"))
reading_answers = shared_options("columns", _columns, (*_ANY_FILE, *_VALUES, "note_column"))


def _single(option: str, given: _Given) -> str | None:
    if given and len(set(given)) > 1:
        raise CutlineError(f"--{option} takes one name, but has {', '.join(map(brief, given))}. Keep one.")
    return given[0] if given else None


def _condition(text: str) -> Condition:
    from cutline.files.table import Condition

    heading, equals, value = text.partition("=")
    if not (equals and heading.removesuffix("!").strip()):
        raise CutlineError(f"--where takes HEADING=VALUE or HEADING!=VALUE, not {brief(text)}.")
    return Condition(heading.removesuffix("!").strip(), value, not heading.endswith("!"))


def _labels(texts: list[str]) -> dict[str, Meaning]:
    from cutline.files.cells import heading_key

    meanings: dict[str, Meaning] = {}
    for word, meaning in map(_label, texts):
        if meanings.setdefault(heading_key(word), meaning) != meaning:
            raise CutlineError(f"--label gives {brief(word)} two meanings. Keep one.")
    return meanings


def _label(text: str) -> tuple[str, Meaning]:
    word, equals, meaning = text.rpartition("=")
    for known in ("empty", "failed", "skip"):
        if equals and meaning.strip() == known:
            return word, known
    try:
        return word, number("label", meaning if equals else "")
    except CutlineError:
        raise CutlineError(
            f"--label takes WORD=NUMBER, such as maybe=0, or WORD=empty, failed or skip, not {brief(text)}."
        ) from None
