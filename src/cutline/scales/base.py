"""What every scale does: it reads a value, and tests a mean against a line with an e-value."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.compilable import compilable
from cutline.errors import CutlineError, brief
from cutline.scales.evidence import Evidence

# Sums of squares of values up to this size stay finite.
LARGEST_VALUE = 1e100
# A share of a scale's width. Arithmetic in single precision errs by about a tenth of this.
_ROUNDING = 1e-6


class Units(NamedTuple):
    """A linear change of units, for arrays or numbers. Policies and models work in such units."""

    low: float = 0.0
    span: float = 1.0

    def working(self, value: Any) -> Any:
        return (value - self.low) / self.span

    def original(self, working: Any) -> Any:
        return self.low + working * self.span


# Compiled code can't call a method of a tuple, but can call the function behind it.
working = compilable(Units.working)


class Sample(NamedTuple):
    """For each item, in working units: its count of values, their mean, and their squares about the mean."""

    n: Floats
    mean: Floats
    scatter: Floats

    def take(self, positions: Ints) -> Sample:
        return Sample(self.n[positions], self.mean[positions], self.scatter[positions])


@dataclass(frozen=True)
class Scale(ABC):
    """The values that one measurement can take, from `low` to `high`.

    An e-value is evidence against a hypothesis whose mean is at most 1 if the hypothesis is true. A scale's
    e-values stay valid however often one looks. They test "the mean is at most this line"; to test "at
    least", mirror both the sample and the line.
    """

    low: float
    high: float

    bounded: ClassVar[bool]
    is_yes_no: ClassVar[bool] = False

    @property
    @abstractmethod
    def spec(self) -> str | list[float]:
        """The scale as a user gives it, and as a study stores it."""

    @property
    @abstractmethod
    def takes(self) -> str:
        """The values that fit, in words for a message."""

    @property
    @abstractmethod
    def remedy(self) -> str:
        """What to do about a value that doesn't fit."""

    @property
    @abstractmethod
    def origin(self) -> float | None:
        """The point that sums are taken about. None if a study's first value is to serve."""

    @abstractmethod
    def units(self, mirrored: bool = False) -> Units:
        """The working units. Mirrored, they run from high to low."""

    @abstractmethod
    def sample(self, evidence: Evidence, out: Ints | int, *, mirrored: bool) -> Sample:
        """The evidence as the e-values take it, with `out` values of each item not yet returned."""

    @abstractmethod
    def log_e(self, sample: Sample, line: Floats) -> Floats:
        """The log of an e-value against every mean at or under `line`."""

    @abstractmethod
    def log_e_ceiling(self, n: int, mean: float, scatter: float, line: float, tight: bool = False) -> float:
        """No less than `log_e` for one item, without the cost of arrays. A `tight` one is all but equal."""

    @abstractmethod
    def lower_bound(self, sample: Sample, log_level: float) -> Floats:
        """The line at which `log_e` reaches the level; the end of the scale if it never does."""

    def usable_alpha(self, alpha: float) -> float:
        """The error rate to settle verdicts at, so that the rate that results is at most `alpha`."""
        return alpha

    def __str__(self) -> str:
        return str(self.spec)

    @property
    def width(self) -> float:
        return self.high - self.low

    def holds(self, number: Any) -> Any:
        """Whether a number, or each in an array, is a value of this scale."""
        return (self.low <= number) & (number <= self.high)

    def read(self, value: Any, item: object) -> float | None:
        """A measurement of `item` as a float, or None if it is missing: None, NaN, or pandas' NA or NaT.

        A value that misses an end of a bounded scale only by rounding counts as that end.
        """
        if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
            return None
        try:
            if isinstance(value, (str, bytes)):
                raise TypeError
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            raise self._refusal(value, item) from None
        if self.holds(number):
            return number
        if math.isnan(number):
            return None
        for end in (self.low, self.high) if self.bounded else ():
            if abs(number - end) <= _ROUNDING * self.width:
                return end
        raise self._refusal(value, item)

    def _refusal(self, value: object, item: object) -> CutlineError:
        return CutlineError(
            f"Item {brief(item)} gave the value {brief(value)}, but scale {self} takes {self.takes}. "
            f"{self.remedy}"
        )
