"""The learned prior for two systems with yes/no values: a population g over an item's pair of rates.

    P(p₀, p₁ | values) ∝ g(p₀, p₁) · L₀(p₀) · L₁(p₁)

Most items are about as hard for one system as for the other, so g has most of its mass near the diagonal and
in its corners. Learning that lets a few values of one system speak for the other too.

g is a mixture of fixed smooth components on a grid, whose weights are fitted by EM under a Dirichlet prior.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.mixture import mixture_weights
from cutline.question import Question
from cutline.scales.evidence import distinct

# The grid is even in arcsin √p, where a rate's standard error is the same everywhere. At `MOST_VALUES` that
# error is a little under one step, so the grid can't tell more values than that from fewer.
_POINTS, MOST_VALUES = 33, 150
_ANGLES = np.linspace(0, np.pi / 2, _POINTS)
RATES = np.clip(np.sin(_ANGLES) ** 2, 1e-4, 1 - 1e-4)
DIFFERENCES = RATES - RATES[:, None]
_BUMPS = 7
# Ridges along the diagonal: how many steps of the grid each lies off it, and its width.
_RIDGES = ((0, 0.1), (0, 1.2), (-2, 1.0), (2, 1.0), (-4, 1.3), (4, 1.3))
# The default population counts as this many items, and has this share on the ridges. With more on them,
# items are taken to be unchanged on too few values, and the study never finds out.
_PRIOR_ITEMS, _ON_RIDGES = 30.0, 0.04
# In a sum over the items, or a list of them, the default's pull would add up, so there it counts as fewer.
FEW_PRIOR_ITEMS = 3.0
_EM_STEPS = 100
# States are worked on this many at a time, which takes about 10 MB.
CHUNK = 1024


class Counts(NamedTuple):
    """Arrays of shape (2, K): each system's count of values, and how many of them were yes."""

    n: Ints
    yes: Ints

    def take(self, positions: Ints | slice) -> Counts:
        return Counts(self.n[:, positions], self.yes[:, positions])


@dataclass(frozen=True, eq=False)
class PairBelief:
    """`weights` are those of the components.

    With features, item k's population is g·exp(tilts[k]·(p₁ − p₀)), which moves its mean difference to the
    one that they predict. `shares` says how much of the variance between the items each accounts for.
    """

    question: Question
    weights: Floats
    tilts: Floats | None = None
    shares: dict[str, float] = field(default_factory=dict)

    @functools.cached_property
    def grid(self) -> Floats:
        """The chance of each pair of `RATES`."""
        return np.asarray(np.tensordot(self.weights, components()[0], 1))

    def tilts_of(self, items: int) -> Floats:
        """Items that were added since the fit have none."""
        known = np.zeros(0) if self.tilts is None else self.tilts
        return np.pad(known, (0, items - len(known)))


@functools.cache
def components() -> tuple[Floats, Floats]:
    """Shape (components, rates, rates), and the default weights.

    In some the two rates are independent, and each is 0, 1 or near one of some bumps. The rest are ridges.
    """
    steps = np.arange(_POINTS)
    centres, spacing = np.linspace(0, _POINTS - 1, _BUMPS + 2, retstep=True)

    def bump(distance: Floats, width: float = 0.6 * float(spacing)) -> Floats:
        return np.asarray(np.exp(-0.5 * (distance / width) ** 2))

    singles = np.vstack([steps == 0, bump(steps - centres[1:-1, None]), steps == _POINTS - 1])
    level, shift = (steps + steps[:, None]) / 2, steps - steps[:, None]
    shapes = [np.outer(first, second) for first in singles for second in singles]
    ridges = [
        bump(level - centre) * bump(shift - offset, width)
        for centre in np.linspace(0, _POINTS - 1, _BUMPS)
        for offset, width in _RIDGES
    ]
    # These weights spread a rate evenly between its two ends.
    single = np.r_[1.0, np.sin(np.pi * centres[1:-1] / (_POINTS - 1)), 1.0]
    independent = np.outer(single, single).ravel() / single.sum() ** 2
    default = np.r_[(1 - _ON_RIDGES) * independent, np.full(len(ridges), _ON_RIDGES / len(ridges))]
    stack = np.array(shapes + ridges)
    # Negligible chances become 0, since products of them would be subnormal, and slow.
    stack[stack < 1e-12] = 0.0
    return stack / stack.sum(axis=(1, 2), keepdims=True), default


def likelihood(n: Ints | float, yes: Ints | float, tilt: Floats | float = 0.0) -> Floats:
    """Of one system's values, times exp(tilt·p). Its last axis is over `RATES`, and it peaks at 1."""
    share = MOST_VALUES / np.maximum(n, MOST_VALUES)
    logs = np.multiply.outer(yes * share, np.log(RATES)) + np.multiply.outer(tilt, RATES)
    logs = logs + np.multiply.outer(np.subtract(n, yes) * share, np.log1p(-RATES))
    return np.asarray(np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), -100.0)))


def joint_likelihood(counts: Counts, tilts: Floats | float = 0.0) -> Floats:
    """Shape (K, rates²)."""
    first = likelihood(counts.n[0], counts.yes[0], -tilts)
    second = likelihood(counts.n[1], counts.yes[1], tilts)
    return (first[:, :, None] * second[:, None, :]).reshape(-1, _POINTS**2)


def by_component(counts: Counts, function: Floats | float = 1.0) -> Floats:
    """Shape (K, components): the integral of the likelihood, times a function of the rates, under each."""
    shapes = components()[0] * function
    flat = shapes.reshape(len(shapes), -1).T
    starts = range(0, max(counts.n.shape[1], 1), CHUNK)
    return np.vstack([joint_likelihood(counts.take(slice(at, at + CHUNK))) @ flat for at in starts])


def fit_weights(counts: Counts, prior_items: float = _PRIOR_ITEMS) -> Floats:
    firsts, state_of = distinct(*counts.n, *counts.yes)
    states = counts.take(firsts)
    # Items with no value would only slow EM down.
    items = np.bincount(state_of) * states.n.any(axis=0) * 1.0
    return mixture_weights(
        by_component(states), items.astype(np.float64), prior_items * components()[1], _EM_STEPS
    )


def tilts_for(grid: Floats, shifts: Floats) -> Floats:
    """The tilts that move the mean difference by these amounts. They are coarse, so items share states."""
    tilts = np.sinh(np.linspace(-3, 3, 25))
    tilted = grid * np.exp(np.multiply.outer(tilts, DIFFERENCES))
    means = (tilted * DIFFERENCES).sum(axis=(1, 2)) / tilted.sum(axis=(1, 2))
    wanted = (grid * DIFFERENCES).sum() + shifts
    return np.asarray(tilts[np.searchsorted((means[1:] + means[:-1]) / 2, wanted)])


@functools.cache
def _differences_within() -> Floats:
    """Shape (rates², points): the differences at some points of each cell of the grid."""
    walls = np.sin(np.r_[0, (_ANGLES[1:] + _ANGLES[:-1]) / 2, np.pi / 2]) ** 2
    # The two systems' points are staggered, so that none falls on the diagonal.
    first, second = (walls[:-1, None] + np.outer(np.diff(walls), (np.arange(k) + 0.5) / k) for k in (6, 8))
    found = (second[None, :, None, :] - first[:, None, :, None]).reshape(_POINTS**2, -1)
    # An item that both systems always pass, or always fail, is an exact tie.
    found[[0, -1]] = 0.0
    return np.asarray(found)


@functools.lru_cache(maxsize=16)
def shares_between(ranges: tuple[tuple[float, float], ...]) -> Floats:
    """Shape (rates², ranges): the share of each cell of the grid whose difference lies in each range."""
    within = _differences_within()
    return np.column_stack([((low <= within) & (within < high)).mean(axis=1) for low, high in ranges])
