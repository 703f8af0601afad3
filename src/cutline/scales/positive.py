"""Values over zero, such as times and sizes. What is asked about is their median.

Sums say nothing of a median, so this scale's guarantees are the sign tests of `guarantees/signs.py`, which
read the values themselves. `values/medians.py` is the kind of value that goes with it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cutline.scales.real import Real

# The ratio of any two values then has a finite square.
_SMALLEST, _LARGEST = 1e-50, 1e50


@dataclass(frozen=True)
class Positive(Real):
    low: float = 0.0
    high: float = _LARGEST

    spec = "positive"
    takes = f"numbers over 0, from {_SMALLEST:g} to {_LARGEST:g}"
    remedy = "Give None for a measurement that failed. If 0 or less is a true value, use scale 'real'."

    def holds(self, number: Any) -> Any:
        return (number >= _SMALLEST) & (number <= _LARGEST)

    def usable_alpha(self, alpha: float) -> float:
        return alpha
