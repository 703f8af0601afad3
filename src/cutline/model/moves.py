"""How the items' true means moved between two sets of values, and the chance of each move.

An item's later mean is drawn from a mixture of kernels, given its earlier one. It keeps its mean; or moves up
or down by a random amount; or is drawn afresh from the later population; or moves by an amount that it shares
with other items, as when a worse model loses a tenth of its passes everywhere. The mixture's weights are
learned from all the items by EM. So where nothing has changed, a chance difference in one item's values is
taken for what it is; and where all items fell a little, an unlucky one isn't taken to have fallen a lot.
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

# The sizes of random moves, in standard deviations of one value. Each is three times the last.
_STEPS = (0.4, 1.2, 3.6)
# The sizes of shared moves: on a bounded scale a share of the way to an end, and otherwise in deviations.
_SHARED_STEPS, _SHARED_DEVIATIONS = (0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7), 4.0
# The pseudo-counts of keeping the mean, of each random move, and of each shared one. The moves together
# weigh about as much as keeping.
_KEPT, _MOVED, _SHARED = 2.0, 0.15, 0.03
_CHUNK = 4096


class Moves(NamedTuple):
    """For each item, the chance that its mean went lower or higher, and to a lower or higher side.

    The last two are the log-likelihoods of the later values: if items may move, and if none does.
    """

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
    ways = _random_moves(cells, later.weights)
    shared = _shared_moves(cells) if share_moved is None else []
    kernels, directions = np.array([*ways, *shared]), _directions(cells)
    firsts, state_of = distinct(strata, *before.sums, *after.sums)

    def both(states: Ints) -> tuple[Floats, Floats]:
        rows = firsts[states]
        old = priors[strata[rows]] * cells.likelihood_of(before.take(rows))
        return old / old.sum(axis=1, keepdims=True), later.likelihood_of(after.take(rows))

    some, counts = np.unique(state_of[sample_of(np.arange(len(strata)))], return_counts=True)
    old, new = both(some)
    marginals = np.maximum(np.einsum("ksc,sc->sk", old @ kernels, new), 1e-300)
    moved = len(ways) - 1
    if share_moved is None:
        pseudo_counts = np.r_[_KEPT, [_MOVED] * moved, [_SHARED] * len(shared)]
        shares = mixture_weights(marginals, counts.astype(float), pseudo_counts)
    else:
        shares = np.r_[1 - share_moved, np.full(moved, share_moved / moved)]
    fit_if_moved, fit_if_kept = (counts @ np.log([marginals @ shares, marginals[:, 0]]).T).tolist()

    down, kept, up = np.tensordot(shares, kernels, 1) * directions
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


def _random_moves(cells: Population, afresh: Floats) -> list[Floats]:
    """Each has the chance of going from a cell to each other. The first keeps the mean."""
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
    return kinds


def _shared_moves(cells: Population) -> list[Floats]:
    """Each takes every mean by one step, give or take a quarter of it."""
    from scipy.special import ndtr

    noise, means = cells.noise, cells.means[:, None]
    walls, kinds = noise.mean_at(cells.walls[1:-1]), []
    for whole_way in (-means, 1 - means) if noise.bounded else (-_SHARED_DEVIATIONS, _SHARED_DEVIATIONS):
        for step in _SHARED_STEPS:
            below = ndtr(4 * (walls - means - step * whole_way) / np.abs(step * whole_way))
            kinds.append(np.diff(below, prepend=0.0, append=1.0))
    return kinds


def _directions(cells: Population) -> Floats:
    """Shape (3, cells, cells): whether going from a cell to another is a move down, no move, or a move up.

    A move too small to matter, as from one failure in 3,000 to one in 2,000, counts as none.
    """
    noise = cells.noise
    place = 2 * np.arcsin(np.sqrt(cells.means)) if noise.bounded else cells.means
    sides = cells.question.side_of(noise.units.original(cells.means))
    rise = place - place[:, None]
    least = cells.question.tolerance / noise.units.span
    matters = (np.abs(rise) > 0.05 * math.sqrt(noise.dispersion)) & (
        np.abs(cells.means - cells.means[:, None]) > least
    )
    matters |= sides != sides[:, None]
    return np.array([matters & (rise < 0), ~matters, matters & (rise > 0)], np.float64)
