"""What a goal with a loss of its own keeps between fits."""

from __future__ import annotations

import math
from typing import NamedTuple

from cutline.goals.base import Progress

# The next fit comes once this share of the way to the target is gone.
_OF_THE_WAY = 0.3


class Target(NamedTuple):
    """The loss's parameter (a cutoff or a log e-value), the values still needed, and the price of one."""

    parameter: float
    needed: float
    price: float | None

    def progress(self, values_so_far: int, least_growth: float) -> Progress:
        """Fits come more often as the target nears, but the values must grow by `least_growth` in between."""
        step = max(_OF_THE_WAY * min(self.needed, 2 * values_so_far), least_growth * values_so_far, 1)
        return Progress(list(self), self.price, values_so_far + math.ceil(step))
