"""Yes/no values: 1 or 0."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cutline.scales.bounded import Bounded


@dataclass(frozen=True)
class Binary(Bounded):
    low: float = 0.0
    high: float = 1.0

    is_yes_no = True
    spec = "binary"
    takes = "0 or 1"
    remedy = "For other numbers, set scale to a range such as 0..1, or to 'real'."

    def holds(self, number: Any) -> Any:
        return (number == 0) | (number == 1)
