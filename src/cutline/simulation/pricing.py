"""Simulating tickets that cost different amounts, or bring several values."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import whole_number
from cutline.items.costs import MOST_SAMPLES, checked_amount, costs_vary, typical_cost
from cutline.wording import amount_text


@dataclass(frozen=True, eq=False)
class Pricing:
    """A simulation's budgets are whole numbers of steps.

    Without `costs` a step is a ticket. With them it is 10**`exponent` of their unit, which is a small part
    of an average ticket, and `costs` are in steps.
    """

    costs: Floats | None = None
    samples: int = 1
    exponent: int = 0

    @classmethod
    def of(cls, costs: Floats | None, samples: int) -> Pricing:
        samples = whole_number("samples", samples, most=MOST_SAMPLES)
        if costs is None:
            return cls(None, samples)
        exponent = math.floor(math.log10(costs.mean())) - 3
        # Round costs stay whole numbers of steps, so that they add up exactly.
        steps = costs / 10.0**exponent
        return cls(
            np.where(np.isclose(steps, steps.round(), 1e-12, 0), steps.round(), steps), samples, exponent
        )

    def take(self, positions: Ints) -> Pricing:
        return self if self.costs is None else replace(self, costs=self.costs[positions])

    def costs_of(self, items: int) -> Floats:
        return np.ones(items) if self.costs is None else self.costs

    @property
    def is_plain(self) -> bool:
        return self.costs is None and self.samples == 1

    @functools.cached_property
    def average(self) -> float:
        """Of the items' tickets, in steps."""
        return 1 if self.costs is None else float(self.costs.mean())

    @functools.cached_property
    def typical(self) -> float:
        return 1 if self.costs is None else typical_cost(self.costs)

    @functools.cached_property
    def vary(self) -> bool:
        return self.costs is not None and costs_vary(self.costs)

    def steps(self, budget: float) -> int:
        """A user's budget, checked."""
        if self.costs is None:
            return whole_number("budget", budget)
        return max(int(checked_amount("budget", budget) / 10.0**self.exponent * (1 + 1e-12)), 1)

    def amount(self, steps: int) -> float:
        return steps if self.costs is None else float(f"{steps}e{self.exponent}")

    def text(self, steps: float) -> str:
        return amount_text(self.amount(round(steps)))

    def tickets(self, steps: float) -> int:
        """About how many a budget buys."""
        return max(int(steps / self.typical), 1)

    def values(self, steps: float) -> int:
        return self.tickets(steps) * self.samples

    def describe(self) -> str:
        """What follows a budget in a sentence."""
        if self.samples == 1:
            return "" if self.costs is None else " in costs"
        return f" in {'' if self.costs is None else 'costs, for '}tickets of {self.samples:,} values"


PLAIN = Pricing()
