"""How much a file may hold, and reading one that is within that."""

from __future__ import annotations

import os
from pathlib import Path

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


def contents(name: str) -> bytes:
    try:
        with Path(name).open("rb") as stream:
            # A pipe has no size until it has been read.
            size = os.fstat(stream.fileno()).st_size
            pieces, length = [], 0
            while max(size, length) <= LARGEST_FILE and (piece := stream.read(max(size - length, 1 << 20))):
                pieces.append(piece)
                length += len(piece)
    except OSError as error:
        raise CutlineError(f"{name} can't be read: {error.strerror}. Check the path.") from None
    if max(size, length) > LARGEST_FILE:
        raise past_limit(name, LARGEST_FILE, "bytes")
    return b"".join(pieces)
