"""The errors that a user can cause, and the checks that several modules share."""

from __future__ import annotations

import contextlib
import importlib
import math
import numbers
import os
import reprlib
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from cutline.masking import without_url_credentials


class CutlineError(Exception):
    """Something is wrong with the input or the surroundings. The message names the cause and the remedy.

    When the error ends a run of `classify`, `result` is the `Result` of what had been measured.
    """

    result: Any = None

    def __init__(self, message: object = "") -> None:
        super().__init__(without_url_credentials(str(message)))


class Halted(CutlineError):
    """A run stopped early because its measurements keep failing, or their values have jumped."""


class StorageError(CutlineError):
    """The study's file or database could not be read or written.

    When the error ends a run, `unsaved` has the results that it could not store, as rows for `tell_many`.
    """

    unsaved: Sequence[Any] = ()


class CutlineWarning(UserWarning):
    """The work goes on, but its outcome may not be what was wanted."""


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 160


def brief(value: object) -> str:
    """Quote a user's value for a message, shortened if it is long."""
    return _BRIEF.repr(without_url_credentials(value) if type(value) is str and "@" in value else value)


def whole_number(name: str, value: object, *, least: int = 1, most: int = 10**15) -> int:
    """Return `value` as an int. A float such as 1e4 counts; True does not."""
    number = finite_or_none(value)
    if number is None or number != int(number) or number < least:
        wanted = "a positive whole number" if least == 1 else f"a whole number, {least} or more"
        raise CutlineError(f"{name} must be {wanted}, not {brief(value)}.")
    whole = int(value) if isinstance(value, numbers.Integral) else int(number)
    if whole > most:
        raise CutlineError(f"{name} is {whole:,}, past the limit of {most:,}.")
    return whole


def finite_number(name: str, value: object) -> float:
    number = finite_or_none(value)
    if number is None:
        raise CutlineError(f"{name} must be a finite number, not {brief(value)}.")
    return number


def positive_number(name: str, value: object) -> float:
    number = finite_or_none(value)
    if number is None or number <= 0:
        raise CutlineError(f"{name} must be a positive number, not {brief(value)}.")
    return number


def finite_or_none(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise CutlineError(
            f"{purpose} needs the {extra!r} extra. Install it with: pip install 'cutline[{extra}]' "
            f"(in a clone: pip install '.[{extra}]')."
        ) from error


def warn(message: str) -> None:
    """Give a `CutlineWarning` that points at the user's own line, however deep in this package it arose."""
    ours = (f"{Path(__file__).parent}{os.sep}", contextlib.__file__)
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(without_url_credentials(message), CutlineWarning, stacklevel=level)
