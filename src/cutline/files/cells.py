"""Text in a cell: keeping it from being run as a formula, and getting it back as it was.

A spreadsheet runs a cell that starts with = + - or @, and people leave stray spaces around what they type.
So text that starts that way, or whose outer spaces are meant, is written behind an apostrophe.
"""

from __future__ import annotations

import datetime
import json
import unicodedata


class TypedNumber(str):
    """The text of a cell that its file stores as a number, so that a point in it is a decimal point."""


def _needs_escape(text: str) -> bool:
    # Text such as '=1 is escaped too. Otherwise it would be read back as =1.
    core = text.lstrip("'")
    return core.startswith(("=", "+", "-", "@", "\ufeff")) or core != core.strip()


def escaped(text: str) -> str:
    return "'" + text if _needs_escape(text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_escape(cell) else cell.strip()


def heading_key(heading: str) -> str:
    """Headings and labels match whatever their case and spacing, and however an accent is stored."""
    return unicodedata.normalize("NFC", " ".join(heading.lstrip("\ufeff").split())).casefold()


def cell_text(value: object) -> str:
    """A typed cell as a person would have typed it: 7 for 7.0, and nothing for a null or NaN."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if value != value else TypedNumber(repr(value).removesuffix(".0"))
    if value is None:
        return ""
    if isinstance(value, (bool, list, dict)):
        return json.dumps(value, ensure_ascii=False, default=_nested_text)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _nested_text(value: object) -> str | None:
    """Bytes inside a structure are a picture or the like, which no rater can read in a cell."""
    return None if isinstance(value, bytes) else str(value)
