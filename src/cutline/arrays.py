"""The kinds of array that pass between modules, and a short form to store one in."""

import base64
import zlib
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


def packed(numbers: Ints | None) -> str | None:
    """Numbers under 256, as short text that is fit for JSON."""
    if numbers is None:
        return None
    return base64.b64encode(zlib.compress(numbers.astype(np.uint8).tobytes(), 1)).decode()


def unpacked(text: str | None) -> Ints | None:
    if text is None:
        return None
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).astype(np.int64)
