from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from cutline.errors import CutlineError, brief
from cutline.policies.base import UNMEASURED, Problem

IndexFunction: TypeAlias = Callable[[int, float, float, float], float]

# Even an index of −∞ waits for the unmeasured items.
LOWEST_INDEX = UNMEASURED / 1e6
_FORM = "It must be a function index(n, mean, variance, threshold) that returns a number."


class Custom(NamedTuple):
    """A user's `index(n, mean, variance, threshold)`. It sees values in their own units."""

    function: IndexFunction

    def prepared(self, problem: Problem) -> Custom:
        try:
            inspect.signature(self.function).bind(1, 0.0, 0.0, 0.0)
        except (TypeError, ValueError):
            raise CutlineError(f"The policy {self.name} takes the wrong arguments. {_FORM}") from None
        return self

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        try:
            index = float(self.function(n, mean, variance, threshold))
            if math.isnan(index):
                raise ValueError("it returned NaN")
        except Exception as error:
            raise CutlineError(
                f"The policy {self.name} failed at n={n}, mean={mean:g}, variance={variance:g}, "
                f"threshold={threshold:g}: {error}. {_FORM}"
            ) from error
        return max(index, LOWEST_INDEX)

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", None) or brief(self.function)
