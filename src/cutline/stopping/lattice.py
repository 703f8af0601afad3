"""The grid of states on which the stopping problem is solved.

An item's evidence is its information t, counted in trials, and its mean m. A row of the lattice is one value
of t, and its nodes are the values of m near the lines. The chance of a node under a true mean μ is binomial
on a bounded scale, and normal with variance 1/t otherwise. Since m is a sufficient statistic, the chance of
an earlier node given a later one doesn't depend on μ: it is hypergeometric, or a Brownian bridge. So one
lattice serves every population.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple, TypeAlias

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.population import Population, lines_of

# These constants trade the time of a solution against its precision.
# Rows are one ticket apart at first. Later, each has this share more information than the one before,
# and past so many tickets, where prices change smoothly, the larger share.
_GROWTH, _SMOOTH_FROM, _LATE_GROWTH = 0.2, 40, 0.4
# Nodes lie this many standard errors apart, out to where a wrong verdict has a chance of about 10⁻¹⁰.
_SPACING, _REACH = 0.4, 6.4
# The last row that is looked up has t = this / (a trial's variance at the line). Its standard error, 0.02 as
# a natural parameter, is twice the population's finest cell. It is at least this many tickets deep.
_DEPTH, _LEAST_TICKETS = 2500.0, 8.0
# The induction starts at this many times that depth, so that the horizon doesn't show in the prices.
_LOOK_AHEAD = 16.0


class Lattice(NamedTuple):
    """Row k has information `t[k]`, and `sizes[k]` nodes at the means `m[k]`. Row 0 knows nothing.

    `likelihood`, of shape (rows, nodes, cells), is the chance of each node given each true mean.
    `came_from`, of shape (rows − 1, nodes, nodes), is the chance of a node given one in the next row, which
    is the same for every true mean. So a lattice serves any weights on its cells. Zeros pad short rows.
    Rows are whole tickets apart, of `samples` values each.
    """

    t: Floats
    sizes: Ints
    m: Floats
    last_row: int
    likelihood: Floats
    came_from: Floats
    samples: int

    @property
    def steps(self) -> Floats:
        """The trials from each row to the next."""
        return np.diff(self.t, append=self.t[-1] * (1 + _LATE_GROWTH))


_Rows: TypeAlias = tuple[list[Floats], list[Floats], list[Floats]]


def lattice_for(population: Population, samples: int = 1) -> Lattice:
    noise = population.noise
    lines = tuple(lines_of(population.question, noise).tolist())
    return _build(noise.bounded, noise.whole_trials, samples, lines, population.means.tobytes())


@functools.lru_cache(maxsize=3)
def _build(bounded: bool, trials: int, samples: int, lines: tuple[float, ...], cells: bytes) -> Lattice:
    variance = min(line * (1 - line) for line in lines) if bounded else 0.25
    counts, depth = [0, 1], max(_DEPTH / variance / samples, _LEAST_TICKETS)
    while counts[-1] < depth * _LOOK_AHEAD:
        growth = _GROWTH if counts[-1] < _SMOOTH_FROM else _LATE_GROWTH
        counts.append(counts[-1] + max(int(counts[-1] * growth), 1))
    t = np.array(counts, np.float64) * trials * samples
    make_rows = _binomial_rows if bounded else _normal_rows
    means, likelihood, came_from = make_rows(t, np.array(lines), np.frombuffer(cells))
    sizes, last_row = np.array(list(map(len, means))), int(np.searchsorted(counts, depth))
    width = int(sizes.max())
    return Lattice(
        t,
        sizes,
        _stacked(means, width),
        last_row,
        _stacked(likelihood, width, likelihood[0].size),
        _stacked(came_from, width, width),
        samples,
    )


def _stacked(rows: list[Floats], *shape: int) -> Floats:
    stack = np.zeros((len(rows), *shape))
    for layer, row in zip(stack, rows, strict=True):
        layer[tuple(map(slice, row.shape))] = row
    return stack


def _exp(logs: Floats) -> Floats:
    """Negligible chances become 0, since products of them would be subnormal, and slow."""
    return np.exp(logs, out=np.zeros_like(logs), where=logs > -80.0)


def _around(centres: Floats) -> Floats:
    """Evenly spaced points, in standard errors, that cover the reach of each centre without crowding."""
    points = [centres[0] + np.arange(-_REACH, _REACH + _SPACING / 2, _SPACING)]
    for centre in centres[1:]:
        points.append(np.arange(max(centre - _REACH, points[-1][-1]), centre + _REACH + _SPACING, _SPACING))
    return np.unique(np.concatenate(points))


def _widths(nodes: Floats, widest: Floats | float) -> Floats:
    """Quadrature weights, as a column. `widest` keeps a node from spanning the gap between two lines."""
    return np.asarray(np.minimum(np.gradient(nodes), widest))[:, None]


def _binomial_rows(t: Floats, lines: Floats, cells: Floats) -> _Rows:
    """Nodes are whole numbers of successes, so that the early rows are exact."""
    from scipy.special import gammaln

    def log_choose(n: float, k: Floats) -> Floats:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    successes, widths, likelihood = [np.zeros(1)], [np.ones((1, 1))], [np.ones((1, len(cells)))]
    logs = np.array([np.log(cells), np.log1p(-cells)])
    for trials in t[1:]:
        # The arcsine gives every mean the same standard error.
        stretch = 2 * math.sqrt(trials)
        angles = np.clip(_around(stretch * np.arcsin(np.sqrt(lines))) / stretch, 0, math.pi / 2)
        s = np.unique(np.round(trials * np.sin(angles) ** 2))
        successes.append(s)
        widths.append(_widths(s, 1 + 1.5 * _SPACING * np.sqrt(s * (1 - s / trials))))
        log_chance = np.column_stack([s, trials - s]) @ logs + log_choose(trials, s)[:, None]
        likelihood.append(_exp(log_chance) * widths[-1])
    came_from = []
    for k, (s, later) in enumerate(itertools.pairwise(successes)):
        ways = log_choose(t[k], s)[:, None] + log_choose(t[k + 1] - t[k], later - s[:, None])
        came_from.append(_exp(ways - log_choose(t[k + 1], later)) * widths[k])
    return [s / max(trials, 1.0) for trials, s in zip(t, successes, strict=True)], likelihood, came_from


def _normal_rows(t: Floats, lines: Floats, cells: Floats) -> _Rows:
    def density(distance: Floats, precision: float) -> Floats:
        return _exp(-0.5 * precision * distance**2) * math.sqrt(precision / 2 / math.pi)

    means, likelihood, widths = [np.zeros(1)], [np.ones((1, len(cells)))], [np.ones(1)]
    for trials in t[1:]:
        error = 1 / math.sqrt(trials)
        means.append(_around(lines / error) * error)
        widths.append(_widths(means[-1], _SPACING * error))
        likelihood.append(density(means[-1][:, None] - cells, trials) * widths[-1])
    came_from = [np.ones((1, len(means[1])))] + [
        density(means[k][:, None] - means[k + 1], 1 / (1 / t[k] - 1 / t[k + 1])) * widths[k]
        for k in range(1, len(t) - 1)
    ]
    return means, likelihood, came_from
