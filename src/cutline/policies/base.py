"""What a policy is, and how it is applied to an item's evidence.

A policy is a NamedTuple of its parameters with two methods: `score`, the formula, and `prepared`, which
checks it against a problem. `score` is plain Python over floats and `math`, so that a live study can call
it and the simulator can compile it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from cutline.compilable import compilable
from cutline.errors import CutlineError, positive_number
from cutline.goals.base import Goal
from cutline.scales import Units
from cutline.scales.base import working
from cutline.scales.evidence import scatter_of
from cutline.stopping.plans import Terms
from cutline.stopping.ranker import UNMEASURED
from cutline.values.base import Kind
from cutline.values.repeats import Repeats

DEFAULT_SIGMA = 0.5
_HIGHEST = sys.float_info.max

_F = TypeVar("_F", bound=Callable[..., object])


def distinct_kind(policy: _F) -> _F:
    """As bare tuples, two policies with the same parameters would be equal, and one with none false."""
    methods = {
        "__eq__": lambda self, other: type(self) is type(other) and tuple(self) == tuple(other),
        "__ne__": lambda self, other: type(self) is not type(other) or tuple(self) != tuple(other),
        "__bool__": lambda self: True,
    }
    for name, method in methods.items():
        setattr(policy, name, method)
    return policy


@dataclass(frozen=True)
class Problem(Terms):
    """All that a policy may know before the first measurement."""

    goal: Goal = Goal()  # noqa: RUF009
    kind: Kind[Any] = Repeats()  # noqa: RUF009


class Formula(Protocol):
    """A policy whose index depends on the item's own evidence alone."""

    def prepared(self, problem: Problem) -> Self:
        """Refuse a problem that the policy can't honour, and fill in what depends on it."""

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        """The index; the smallest goes next."""


class Rule(NamedTuple):
    """A formula bound to a question. The formula sees values in working `units`."""

    formula: Formula
    origin: float
    units: Units
    lower_edge: float
    upper_edge: float
    tolerance: float

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        if n == 0:
            if out == 0:
                return UNMEASURED
            # With only tickets out, the item could be the closest of calls.
            mean, variance = self.lower_edge, 0.0
        else:
            mean = working(self.units, (self.origin * n + total) / n)
            variance = scatter_of(n, total, squares) / (n * self.units.span * self.units.span)
        # The line that counts is the nearest one past which the present guess would be wrong.
        edge = self.upper_edge if 2.0 * mean > self.lower_edge + self.upper_edge else self.lower_edge
        line = edge - self.tolerance if mean >= edge else edge + self.tolerance
        return min(self.formula.score(n + out, mean, variance, line), _HIGHEST)


def checked_sigma(sigma: float, problem: Problem) -> float:
    sigma = positive_number("sigma", sigma)
    if problem.question.scale.bounded and sigma != DEFAULT_SIGMA:
        raise CutlineError("sigma applies to scale 'real' only: a bounded scale is mapped to [0, 1].")
    return sigma


@compilable
def gap(mean: float, threshold: float, sigma: float) -> float:
    """The paper's observed gap. Values in [0, 1] have σ = ½, which leaves it as it is."""
    return abs(mean - threshold) / (2.0 * sigma)
