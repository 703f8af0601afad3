"""The policy that learns the population of items, and measures each for as long as that pays."""

from __future__ import annotations

from typing import NamedTuple

from cutline.policies.auto.learning import Fit, learn
from cutline.policies.base import Problem, distinct_kind

__all__ = ["Auto", "Fit", "learn"]


@distinct_kind
class Auto(NamedTuple):
    """The stopping index under the learned prior. It has nothing to tune.

    Put a price on a measurement, and each item becomes a stopping problem of its own (Xie and Frazier 2013).
    An item's index is −ln of the highest price at which measuring it still pays.
    """

    def prepared(self, problem: Problem) -> Auto:
        return self
