"""How much a file may hold."""

from __future__ import annotations

from cutline.errors import CutlineError

LARGEST_FILE = 2_000_000_000
# A workbook's sheet is held in memory whole, as a rectangle.
LARGEST_WORKBOOK = 1_000_000_000
MOST_SHEET_CELLS = 50_000_000
MOST_ROWS = 50_000_000
MOST_COLUMNS = 16_384
LONGEST_LINE = 20_000_000
LONGEST_CELL = 1_000_000
MOST_RESULTS = 10_000_000


def past_limit(where: str, limit: int, unit: str, remedy: str = "Split the file.") -> CutlineError:
    return CutlineError(f"{where} is past the limit of {limit:,} {unit}. {remedy}")


def long_cell(where: str) -> CutlineError:
    return past_limit(where, LONGEST_CELL, "characters in a cell", "Shorten it, or close an open quote.")
