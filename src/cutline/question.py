"""What is being asked: the scale of the values, and the line or band that divides it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError, brief, finite_number, whole_number
from cutline.scales import Scale, ScaleSpec, parse_scale
from cutline.scales.evidence import Evidence

Side: TypeAlias = Literal["below", "within", "above"]
ThresholdSpec: TypeAlias = float | Sequence[float]

NO_SIDE = -1
DEFAULT_PRECISION = 0.95


def checked_precision(precision: object) -> float:
    share = finite_number("precision", precision)
    if not 0 < share < 1:
        raise CutlineError(f"precision must be over 0 and under 1, such as 0.95, not {brief(precision)}.")
    return share


class Goal(NamedTuple):
    """What is wanted, if not every item's side of a line: the `top` or `bottom` few, or to `find` some."""

    top: int | None = None
    bottom: int | None = None
    find: int | None = None
    precision: float = DEFAULT_PRECISION

    @classmethod
    def parse(cls, top: object, bottom: object, find: object, precision: object) -> Goal:
        given = {"top": top, "bottom": bottom, "find": find}
        counts = {name: whole_number(name, count) for name, count in given.items() if count is not None}
        if len(counts) > 1:
            raise CutlineError(f"{' and '.join(counts)} ask different questions. Give one of them.")
        if precision is None:
            return cls(**counts)
        if find is None:
            raise CutlineError(
                "precision belongs to find. To choose items at the end, use result.select(precision=...) or "
                "`cutline status --select`."
            )
        return cls(**counts, precision=checked_precision(precision))

    @property
    def ranks(self) -> bool:
        """Whether the line is to be learned, from how many items are wanted on one side of it."""
        return bool(self.top or self.bottom)

    @property
    def name(self) -> str:
        return "top" if self.top else "bottom" if self.bottom else "find"

    @property
    def size(self) -> int:
        return self.top or self.bottom or self.find or 0

    def above(self, items: int) -> int:
        """How many of these items belong above the learned line."""
        return items - self.bottom if self.bottom else self.size

    def check(self, items: int) -> None:
        if self.size > items - self.ranks:
            most = "fewer than" if self.ranks else "at most"
            raise CutlineError(
                f"{self.name} must be {most} the number of items, {items:,}, not {self.size:,}."
            )


@dataclass(frozen=True)
class Question:
    """A scale and the edges that cut it into sides, which are numbered from the lowest.

    Within `tolerance` of an edge, the sides on both hands of it are right. If the `goal` ranks, the edge is
    only a start: a belief's own question has the line that was learned.
    """

    scale: Scale
    edges: tuple[float, ...]
    tolerance: float = 0.0
    goal: Goal = Goal()  # noqa: RUF009

    @classmethod
    def parse(
        cls,
        threshold: ThresholdSpec | None,
        scale: ScaleSpec = "binary",
        tolerance: float = 0.0,
        goal: Goal | None = None,
    ) -> Question:
        goal = Goal() if goal is None else goal
        if goal.ranks:
            if threshold is not None or finite_number("tolerance", tolerance):
                extra = "tolerance" if threshold is None else "threshold"
                raise CutlineError(
                    f"{goal.name} and {extra} don't go together: the line is learned. Leave one out."
                )
            parsed = parse_scale(scale)
            return cls(parsed, ((parsed.low + parsed.high) / 2,), 0.0, goal)
        if threshold is None:
            raise CutlineError(
                "find needs a threshold: the line or band that the items must meet."
                if goal.find
                else "Give a threshold; or in its place top or bottom, with a number of items."
            )
        given = list(threshold) if isinstance(threshold, (tuple, list, np.ndarray)) else [threshold]
        edges = tuple(finite_number("threshold", edge) for edge in given)
        if len(edges) not in (1, 2) or (len(edges) == 2 and edges[0] >= edges[1]):
            raise CutlineError(
                f"threshold must be a number or a band (low, high) with low < high, not {brief(threshold)}."
            )
        question = cls(parse_scale(scale), edges, finite_number("tolerance", tolerance), goal)
        question._check()
        return question

    def _check(self) -> None:
        low, high = self.scale.low, self.scale.high
        for edge in self.edges:
            if not low < edge < high:
                raise CutlineError(
                    f"threshold {edge:.15g} must lie strictly between {low:.15g} and {high:.15g}, the ends "
                    f"of scale {self.scale}. Move the threshold inside, or set scale."
                )
        if self.tolerance < 0:
            raise CutlineError(f"tolerance must be 0 or more, not {self.tolerance:g}.")
        if not low < self.edges[0] - self.tolerance <= self.edges[-1] + self.tolerance < high:
            raise CutlineError(
                f"tolerance {self.tolerance:g} reaches the end of scale {self.scale}, so one side could "
                "never be wrong. Use a smaller tolerance."
            )
        if self.is_band and 2 * self.tolerance >= self.edges[1] - self.edges[0]:
            raise CutlineError(f"tolerance {self.tolerance:g} must be under half the width of the band.")

    def at(self, line: float) -> Question:
        return dataclasses.replace(self, edges=(line,))

    @property
    def is_band(self) -> bool:
        return len(self.edges) == 2

    @property
    def threshold(self) -> float | tuple[float, ...]:
        """The threshold as a user gives it."""
        return self.edges if self.is_band else self.edges[0]

    @property
    def given_threshold(self) -> float | tuple[float, ...] | None:
        return None if self.goal.ranks else self.threshold

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("below", "within", "above") if self.is_band else ("below", "above")

    def number_of(self, side: Side | None) -> int:
        """With no side named, the one that is sought: above a line, within a band, or at the bottom."""
        if side is None:
            return 0 if self.goal.bottom else 1
        if side not in self.sides:
            raise CutlineError(f"side must be {' or '.join(map(repr, self.sides))}, not {brief(side)}.")
        return self.sides.index(side)

    @property
    def right_for(self) -> list[tuple[float, float]]:
        """For each side, the means for which it is a right answer."""
        cuts = (-math.inf, *self.edges, math.inf)
        return [(cuts[k] - self.tolerance, cuts[k + 1] + self.tolerance) for k in range(len(self.sides))]

    @property
    def lines(self) -> list[float]:
        """The means at which a side turns from right to wrong, ascending."""
        return sorted({end for ends in self.right_for for end in ends if math.isfinite(end)})

    def side_of(self, means: Floats, spread: Floats | float = 0.0) -> Ints:
        """Number the side of each mean; NaN gets `NO_SIDE`. A mean on an edge, to rounding, is above it.

        On "real", `spread` is the size of the values that were summed, which sets the rounding.
        """
        size = self.scale.width if self.scale.bounded else spread
        sides = np.zeros(np.shape(means), np.int64)
        for edge in self.edges:
            sides += means >= edge - 4 * math.ulp(edge) - 1e-12 * size
        return np.where(np.isnan(means), NO_SIDE, sides)

    def side_by_mean(self, evidence: Evidence) -> Ints:
        """The side that the mean of each item's own values is on."""
        return self.side_of(evidence.mean, np.sqrt(np.abs(evidence.squares) / np.maximum(evidence.n, 1)))

    def is_on_edge(self, evidence: Evidence) -> Bools:
        """Which items' values have a mean that equals an edge, to rounding."""
        rounding = 1e-12 * abs(evidence.origin)
        return np.asarray(np.isclose(evidence.mean[:, None], self.edges, 1e-12, rounding).any(axis=1))

    def is_wrong(self, sides: Ints, true_means: Floats) -> Bools:
        """Score sides against the truth. Giving no side is wrong."""
        lowest = self.side_of(true_means - self.tolerance)
        highest = self.side_of(true_means + self.tolerance)
        return (sides < lowest) | (sides > highest)
