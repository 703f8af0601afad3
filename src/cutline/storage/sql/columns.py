"""The items' columns as bytes, in pieces. Nothing here knows what a column means."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator

import numpy as np

from cutline.items import Column

_ROWS_IN_A_PIECE = 250_000


def pieces(column: Column, start: int) -> Iterator[tuple[int, str, bytes]]:
    """The column from position `start` on: each piece's first position, its kind, and its data."""
    for first in range(start, len(column), _ROWS_IN_A_PIECE):
        some = column[first : first + _ROWS_IN_A_PIECE]
        if some.dtype == object:
            yield first, "text", zlib.compress(json.dumps(some.tolist()).encode(), 1)
            continue
        # Embeddings and whole numbers mostly fit half the room exactly.
        with np.errstate(over="ignore"):
            kind = "<f4" if np.array_equal(some.astype("<f4"), some, equal_nan=True) else "<f8"
        yield first, kind, some.astype(kind).tobytes()


def decoded(kind: str, data: bytes) -> Column:
    if kind == "text":
        return np.array(json.loads(zlib.decompress(data)), object)
    return np.frombuffer(data, kind).astype(float)
