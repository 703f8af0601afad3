"""Checks that an input lies where a result of the paper applies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief, finite_number, positive_number

Numbers: TypeAlias = Sequence[float] | Floats | Ints

# Within these limits, products such as c·T/Δ² stay finite.
SMALLEST, LARGEST = 1e-50, 1e50


def number_list(name: str, values: Numbers) -> Floats:
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.zeros(0)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise CutlineError(f"{name} must be a list of finite numbers, one an item, not {brief(values)}.")
    return array.astype(np.float64)


def checked_gaps(gaps: Numbers) -> Floats:
    array = number_list("gaps", gaps)
    outside = array[(array < SMALLEST) | (array > 1)]
    if outside.size:
        raise CutlineError(
            f"gaps must lie in (0, 1], and be at least {SMALLEST:g}, but one is {outside[0]:.15g}. A gap is "
            "|mean − threshold|, for values in [0, 1]; leave out an item that is on the threshold."
        )
    return array


def checked_budget(budget: float, least: float, reason: str) -> float:
    budget = finite_number("budget", budget)
    if budget < least:
        raise CutlineError(f"budget must be at least {least:,.15g}, not {budget:,.15g}: {reason}.")
    if budget > LARGEST:
        raise CutlineError(f"budget is {budget:g}, past the limit of {LARGEST:g}.")
    return budget


def checked_parameter(name: str, value: float) -> float:
    number = positive_number(name, value)
    if not SMALLEST <= number <= LARGEST:
        raise CutlineError(f"{name} must lie between {SMALLEST:g} and {LARGEST:g}, not {number:g}.")
    return number
