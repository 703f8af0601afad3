"""How the items' true means moved between two sets of values, and the chance of each move.

An item keeps its mean, or steps up or down by about one of a few sizes, or is drawn afresh from the later
population. The share of the items that do each is learned from all of them. So where nothing has changed,
a chance difference in one item's values is taken for what it is.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.belief import Belief
from cutline.model.inputs import sample_of
from cutline.model.mixture import mixture_weights
from cutline.model.population import Population
from cutline.model.posteriors import Posteriors
from cutline.scales.evidence import Evidence, distinct

# As natural parameters, in standard deviations of one value.
_STEPS = (0.4, 1.2, 3.6)
# How many items of each kind are imagined before any is seen.
_KEPT, _MOVED = 2.0, 0.15
_CHUNK = 4096


class Moves(NamedTuple):
    """Chances of shape (K,). Then the log-likelihoods of the later values, if items may move and if not."""

    lower: Floats
    higher: Floats
    lower_side: Floats
    higher_side: Floats
    fit_if_moved: float
    fit_if_kept: float


def moves(
    belief: Belief,
    strata: Ints,
    before: Evidence,
    afresh: Population,
    after: Evidence,
    share_moved: float | None = None,
) -> Moves:
    """`belief` is about the means before, and must not rest on the values `after`.

    `afresh` has the later noise and population. The items are in the same order in both.
    `share_moved` is the prior chance that an item moves. By default it is learned from the items.
    """
    cells, priors = _widened(belief, afresh)
    means = cells.noise.units.original(cells.means)
    walls = afresh.noise.working(cells.noise.units.original(cells.noise.mean_at(cells.walls)))
    later = Population(
        afresh.question, afresh.noise, afresh.noise.finite_natural(walls), _weights_on(afresh, walls)
    )
    kernels = _kernels(cells, later.weights)
    firsts, state_of = distinct(strata, *before.sums, *after.sums)

    def both(states: Ints) -> tuple[Floats, Floats]:
        rows = firsts[states]
        old = priors[strata[rows]] * cells.likelihood_of(before.take(rows))
        return old / old.sum(axis=1, keepdims=True), later.likelihood_of(after.take(rows))

    some, counts = np.unique(state_of[sample_of(np.arange(len(strata)))], return_counts=True)
    old, new = both(some)
    marginals = np.maximum(np.einsum("ksc,sc->sk", old @ kernels.sum(axis=1), new), 1e-300)
    ways = len(kernels) - 1
    if share_moved is None:
        shares = mixture_weights(marginals, counts.astype(float), np.r_[_KEPT, np.full(ways, _MOVED)])
    else:
        shares = np.r_[1 - share_moved, np.full(ways, share_moved / ways)]
    fit_if_moved, fit_if_kept = (counts @ np.log([marginals @ shares, marginals[:, 0]]).T).tolist()

    down, kept, up = np.tensordot(shares, kernels, 1)
    sides = cells.question.side_of(means)
    outcomes = np.array([down, up, down * (sides < sides[:, None]), up * (sides > sides[:, None]), kept])
    chances = np.empty((len(outcomes), len(firsts)))
    for start in range(0, len(firsts), _CHUNK):
        old, new = both(np.arange(start, min(start + _CHUNK, len(firsts))))
        chances[:, start : start + _CHUNK] = np.einsum("ksc,sc->ks", old @ outcomes, new)
    chances /= np.maximum(chances[0] + chances[1] + chances[4], 1e-300)
    lower, higher, lower_side, higher_side = np.minimum(chances[:4, state_of], 1.0)
    return Moves(lower, higher, lower_side, higher_side, fit_if_moved, fit_if_kept)


def independent_moves(before: Posteriors, was: Ints, after: Posteriors, now: Ints) -> Moves:
    """For the items at these positions, where a kind of value has no population to learn the moves on."""

    def by_cell(posteriors: Posteriors, positions: Ints) -> Floats:
        states, _, chances = map(np.concatenate, zip(*posteriors.by_cell(), strict=True))
        return np.asarray(chances[states.argsort()[posteriors.state_of[positions]]])

    old, new, side_of = by_cell(before, was), by_cell(after, now), after.question.side_of
    rise = after.centres - before.centres[:, None]
    crossing = side_of(after.centres) - side_of(before.centres)[:, None]
    lower, higher, lower_side, higher_side = (
        np.einsum("kc,kc->k", old @ outcome, new).clip(0, 1)
        for outcome in (rise < 0, rise > 0, crossing < 0, crossing > 0)
    )
    return Moves(lower, higher, lower_side, higher_side, math.nan, math.nan)


def _widened(belief: Belief, afresh: Population) -> tuple[Population, Floats]:
    """The cells, and the weights of each stratum. Unbounded means may have moved far past the old cells."""
    cells = belief.populations[0]
    if cells.noise.bounded:
        return cells, belief.weights
    later = cells.noise.working(afresh.noise.units.original(afresh.noise.mean_at(afresh.walls)))
    under, over = later[later < cells.walls[0]], later[later > cells.walls[-1]]
    priors = np.pad(belief.weights, ((0, 0), (len(under), len(over))), constant_values=1e-30)
    return replace(cells, walls=np.r_[under, cells.walls, over], weights=priors[0]), priors


def _weights_on(population: Population, walls: Floats) -> Floats:
    """What lies beyond the walls goes to the cells at the ends."""
    inner = population.noise.finite_natural(walls[1:-1])
    below = np.interp(inner, population.walls, np.r_[0, population.weights.cumsum()])
    return np.maximum(np.diff(below, prepend=0.0, append=1.0), 1e-12)


def _kernels(cells: Population, afresh: Floats) -> Floats:
    """Shape (kinds, 3, cells, cells): the chance of going from cell to cell, down, not at all, or up.

    A move too small to matter, as from one failure in 3,000 to one in 2,000, counts as none.
    """
    from scipy.special import ndtr

    noise, centres = cells.noise, cells.noise.natural(cells.means)
    unit = math.sqrt(noise.dispersion) * (2.0 if noise.bounded else 1.0)
    offsets = cells.walls[1:-1] - centres[:, None]
    kinds = [np.eye(len(centres)), np.tile(afresh, (len(centres), 1))]
    for step in _STEPS:
        scores = offsets / (step * unit)
        # Half of a normal, on one hand or the other.
        for below in (2 * ndtr(np.minimum(scores, 0.0)), 2 * ndtr(np.maximum(scores, 0.0)) - 1):
            kinds.append(np.diff(below, prepend=0.0, append=1.0))
    for side in (np.tril(kinds[1]), np.triu(kinds[1])):
        kinds.append(side / side.sum(axis=1, keepdims=True))
    place = 2 * np.arcsin(np.sqrt(cells.means)) if noise.bounded else cells.means
    sides = cells.question.side_of(noise.units.original(cells.means))
    rise = place - place[:, None]
    least = cells.question.tolerance / noise.units.span
    matters = (np.abs(rise) > 0.05 * math.sqrt(noise.dispersion)) & (
        np.abs(cells.means - cells.means[:, None]) > least
    )
    matters |= sides != sides[:, None]
    return np.asarray(np.array(kinds)[:, None] * [matters & (rise < 0), ~matters, matters & (rise > 0)])
