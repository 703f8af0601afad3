"""What is being asked: the scale of the values, and the line or band that divides it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError, brief, finite_number
from cutline.scales import Scale, ScaleSpec, parse_scale
from cutline.scales.envelope import Envelope
from cutline.scales.evidence import Evidence

Side: TypeAlias = Literal["below", "within", "above"]
ThresholdSpec: TypeAlias = float | Sequence[float]

NO_SIDE = -1


@dataclass(frozen=True)
class Question:
    """A scale and the edges that cut it into sides, which are numbered from the lowest.

    Within `tolerance` of an edge, both neighbouring sides are right. If the edge `is_learned`, a
    study's question has only a first guess at it, and a belief's question has the line that was found.
    It has an `envelope` too, if the scale is unbounded and the values have turned out not to be normal.
    """

    scale: Scale
    edges: tuple[float, ...]
    tolerance: float = 0.0
    is_learned: bool = False
    envelope: Envelope | None = None

    @classmethod
    def to_learn(cls, scale: Scale) -> Question:
        return cls(scale, ((scale.low + scale.high) / 2,), is_learned=True)

    @classmethod
    def parse(
        cls, threshold: ThresholdSpec, scale: Scale | ScaleSpec = "binary", tolerance: float = 0.0
    ) -> Question:
        if isinstance(scale, str) and scale == "positive":
            raise CutlineError(
                "Only a study takes scale 'positive'. To simulate, replay or plan one, take the logarithms "
                "of the values and of the threshold, and use scale 'real'."
            )
        given = list(threshold) if isinstance(threshold, (tuple, list, np.ndarray)) else [threshold]
        edges = tuple(finite_number("threshold", edge) for edge in given)
        if len(edges) not in (1, 2) or (len(edges) == 2 and edges[0] >= edges[1]):
            raise CutlineError(
                f"threshold must be a number or a band (low, high) with low < high, not {brief(threshold)}."
            )
        question = cls(
            scale if isinstance(scale, Scale) else parse_scale(scale),
            edges,
            finite_number("tolerance", tolerance),
        )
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

    def inside(self, line: float, margin: float) -> Question:
        """At a line that is kept the share `margin` of a bounded scale from its ends."""
        scale = self.scale
        if scale.bounded:
            line = min(max(line, scale.low + margin * scale.width), scale.high - margin * scale.width)
        return self.at(line)

    @property
    def is_band(self) -> bool:
        return len(self.edges) == 2

    @property
    def threshold(self) -> float | tuple[float, ...]:
        """The threshold as a user gives it."""
        return self.edges if self.is_band else self.edges[0]

    @property
    def given_threshold(self) -> float | tuple[float, ...] | None:
        return None if self.is_learned else self.threshold

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("below", "within", "above") if self.is_band else ("below", "above")

    def number_of(self, side: Side) -> int:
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
