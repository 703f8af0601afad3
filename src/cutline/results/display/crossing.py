"""Crossings as a table of text."""

from __future__ import annotations

import math
from typing import Any

from cutline.results.crossing import KEYS
from cutline.wording import printable, share_text, text_table


def crossing_cells(row: dict[str, Any]) -> tuple[list[str], str, str]:
    """A row's settings, its estimate and its interval, with the digits that the interval bears out."""
    settings = [
        "unknown" if value is None else printable(value) if isinstance(value, str) else f"{value:.6g}"
        for name, value in row.items()
        if name not in KEYS
    ]
    if row["estimate"] is None:
        return settings, "none", ""
    places = min(max(1 - math.floor(math.log10(row["high"] - row["low"] or 1)), 0), 15)
    estimate, low, high = (f"{row[key]:,.{places}f}" for key in ("estimate", "low", "high"))
    return settings, estimate, f"{low} to {high}"


def crossing_text(feature: str, rows: list[dict[str, Any]], confidence: float) -> str:
    names = [printable(name) for name in rows[0] if name not in KEYS]
    cells = [[*settings, estimate, interval] for settings, estimate, interval in map(crossing_cells, rows)]
    table = text_table(
        [*names, printable(feature), f"{share_text(confidence)} interval"], cells, left=len(names)
    )
    lines, notes = table.splitlines(), [None, *(row["note"] for row in rows)]
    noted = [
        f"{line:{len(lines[0])}}  {note}" if note else line for line, note in zip(lines, notes, strict=True)
    ]
    return "\n".join([f"Where the mean crosses the line, along {printable(feature)}:", *noted])
