"""The table of raters, and what to say about them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cutline.wording import listed, printable, text_table

_MOST_SHOWN = 20


def least_skilled(rows: Sequence[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: 1 if row["skill"] is None else row["skill"])[:most]


def raters_text(rows: Sequence[dict[str, Any]]) -> str:
    """Of many raters, those with the least skill."""
    shown = least_skilled(rows, _MOST_SHOWN) if len(rows) > _MOST_SHOWN else rows

    def cells(row: dict[str, Any]) -> list[str]:
        forms = {"answers": ",", "open": ",", "agreement": ".0%", "lean": "+z.2f", "skill": "z.2f"}
        numbers = ("-" if row[name] is None else format(row[name], form) for name, form in forms.items())
        return [printable(row["rater"]), *numbers, "suspect" if row["suspect"] else ""]

    headings = ("rater", "answers", "open", "agreement", "lean", "skill", "")
    more = f"\n… and {len(rows) - len(shown):,} with more skill." if len(shown) < len(rows) else ""
    return f"Raters:\n{text_table(headings, list(map(cells, shown)))}{more}"


def repeats_warning(rows: Sequence[dict[str, Any]]) -> list[str]:
    if not (repeating := [row for row in rows if row["repeats"]]):
        return []
    return [
        f"Repeats by the same rater on one item: {sum(row['repeats'] for row in repeating):,} answers, from "
        f"{_names(repeating)}. They are not independent, so `settled` and the intervals use only each "
        "rater's first. The best guesses count them, and may be too sure."
    ]


def samples_warning(rows: Sequence[dict[str, Any]], samples: int) -> list[str]:
    if samples == 1 or not any(row["answers"] for row in rows):
        return []
    return [
        f"With samples={samples}, all the values that a rater gives on one ticket count as independent, in "
        "`settled` and the intervals too. A model's samples may be, but one person's answers are not."
    ]


def suspects_warning(rows: Sequence[dict[str, Any]]) -> list[str]:
    if not (suspects := [row for row in rows if row["suspect"]]):
        return []
    return [
        f"The answers of {_names(suspects)} have little to do with the other raters'. To take them back, use "
        "`cutline edit --retract-rater`, or `study.retract(rater=...)`."
    ]


def _names(rows: Sequence[dict[str, Any]]) -> str:
    return listed([row["rater"] for row in rows], 5)
