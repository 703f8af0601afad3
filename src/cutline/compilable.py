"""A register of the plain functions that the simulator compiles. Marking one doesn't import Numba."""

from collections.abc import Callable
from typing import TypeVar

_F = TypeVar("_F", bound=Callable[..., object])
COMPILABLE: list[Callable[..., object]] = []


def compilable(function: _F) -> _F:
    """Mark a helper that an index calls, so that the simulator compiles it along with the index."""
    COMPILABLE.append(function)
    return function
