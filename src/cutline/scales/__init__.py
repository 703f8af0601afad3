"""The scales that a value can be on. Each has a file, with its e-value and its interval."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from cutline.errors import CutlineError, brief
from cutline.scales.base import LARGEST_VALUE, Scale, Units
from cutline.scales.binary import Binary
from cutline.scales.positive import Positive
from cutline.scales.range import Range
from cutline.scales.real import Real

__all__ = ["LARGEST_VALUE", "Scale", "ScaleSpec", "Units", "parse_scale"]

ScaleSpec: TypeAlias = str | Sequence[float]

NAMED_SCALES: dict[str, Scale] = {"binary": Binary(), "real": Real(), "positive": Positive()}


def parse_scale(spec: ScaleSpec) -> Scale:
    """Read a scale's name, a pair `(low, high)`, or a pair that is spelled `"1..5"`."""
    if isinstance(spec, str) and spec in NAMED_SCALES:
        return NAMED_SCALES[spec]
    try:
        low, high = map(float, spec.split("..") if isinstance(spec, str) else spec)
    except (TypeError, ValueError):
        names = ", ".join(map(repr, NAMED_SCALES))
        raise CutlineError(
            f"scale must be {names} or a range such as (1, 5) or '1..5', not {brief(spec)}."
        ) from None
    if not -LARGEST_VALUE <= low < high <= LARGEST_VALUE:
        raise CutlineError(
            f"scale must go from a lower to a higher finite number, not {brief(spec)}. "
            "For unbounded values use scale 'real'."
        )
    return Range(low, high)
