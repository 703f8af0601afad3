"""The population g that the items' true means come from, by empirical Bayes, and the posteriors under it.

g is a weight on each cell of a grid over the scale. It is a broad default g₀ times the exponential of a
spline, fitted by penalised marginal likelihood (Efron's g-modelling, in `spline`):

    g(μ) ∝ g₀(μ)·exp(spline(μ)),        maximising Σ_items ln Σ_cells g(μ)·P(values | μ) − penalty.

An item's posterior is g(μ)·P(values | μ), normalised. `noise` gives the likelihood from the item's mean m and
its information t.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.noise import Noise, fit_noise
from cutline.model.shapes import average_shape
from cutline.model.spline import fit_log_spline
from cutline.question import Question
from cutline.scales.evidence import Evidence, distinct

# Cells grow by a tenth each, away from the nearest line, so that any posterior near a line spans several.
_FINEST, _GROWTH, _MOST_CELLS = 0.01, 0.1, 90
# The grid reaches rates of e⁻⁸, about 1 in 3,000, or that far past a line that is itself near an end.
_LOGIT_REACH = 8.0
# The default's share where the noise dips. It calibrates differences of two yes/no values.
_DEFAULT_SHARE_AT_A_DIP = 0.35
# Knots are at least `DETAIL` standard errors apart. These three were chosen for the fewest wrong verdicts.
_KNOT_SPACING, _MOST_KNOTS, DETAIL = 0.3, 40, 1.2
# A spline overfits few items, so the fit has no weight up to 20 items, and half at 70. The default always
# keeps the weight of 3 items, so that no mean is ruled out.
_DEFAULT_ITEMS, FADE_FROM, _FADE_OVER = 3.0, 20, 50.0
# These bound the memory and the time of a fit.
_CHUNK, _MOST_STATES = 4096, 3000
# The prior odds against an item being a constant, and the chance that one that varies repeats a value.
_ODDS_OF_VARYING, _SAME_VALUE = 100.0, 0.4


class Posterior(NamedTuple):
    """`right` has shape (K, sides): the chance that each side is a right answer. `mean` has shape (K,)."""

    right: Floats
    mean: Floats


@dataclass(frozen=True, eq=False)
class Population:
    """Weights on cells of the scale. `walls` are the cells' ends, as natural parameters."""

    question: Question
    noise: Noise
    walls: Floats
    weights: Floats

    @functools.cached_property
    def means(self) -> Floats:
        """The cells' centres, in working units."""
        return self.noise.mean_at((self.walls[:-1] + self.walls[1:]) / 2)

    @functools.cached_property
    def is_right(self) -> Floats:
        """Shape (cells, sides): the share of each cell where a side is a right answer.

        It is 0 or 1 for the question that the cells were made for, whose lines are among the walls.
        """
        walls, ends = self.noise.mean_at(self.walls), self.noise.working(np.array(self.question.right_for))
        inside = np.diff(np.clip(walls[:, None], ends[:, 0], ends[:, 1]), axis=0)
        return np.asarray(np.round(inside / np.maximum(np.diff(walls), 1e-300)[:, None], 6))

    @property
    def natural_edges(self) -> Floats:
        return self.noise.natural(self.noise.working(np.array(self.question.edges)))

    def axis(self, unit: float) -> Floats:
        """Each cell's distance from the edges: in proportion up to about `unit`, then as its logarithm."""
        distances = self.noise.natural(self.means)[:, None] - self.natural_edges
        return np.asarray(np.arcsinh(distances / unit).mean(axis=1))

    def resolvable(self, t: Floats, m: Floats) -> Floats:
        """Cap t so that a likelihood is at least half a cell wide. It binds only far from every line."""
        widths: Floats = np.maximum(np.diff(self.noise.mean_at(self.walls)), 1e-100)
        return np.minimum(t, np.interp(m, self.means, 4 * self.noise.variance(self.means) / widths**2))

    def likelihood(self, t: Floats, m: Floats) -> Floats:
        """Shape (states, cells), scaled to peak at 1."""
        log_likelihood = self.noise.log_likelihood(t, m, self.means)
        log_likelihood -= log_likelihood.max(axis=1, keepdims=True)
        return np.exp(np.maximum(log_likelihood, -600.0, out=log_likelihood), out=log_likelihood)

    def likelihood_of(self, evidence: Evidence) -> Floats:
        """Shape (K, cells). It is flat for an item with no value."""
        found, measured = np.ones((len(evidence), len(self.means))), np.flatnonzero(evidence.n)
        t, m = self.noise.information(evidence.take(measured))
        found[measured] = self.likelihood(self.resolvable(t, m), m)
        return found

    def quantiles(self, evidence: Evidence, levels: Floats) -> Floats:
        """Of each item's posterior, in the scale's own units. The shape is (levels, K)."""
        found = np.empty((len(levels), len(evidence)))
        for start in range(0, len(evidence), _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, len(evidence)))
            chances = self.weights * self.likelihood_of(evidence.take(rows))
            chances /= chances.sum(axis=1, keepdims=True)
            below = chances.cumsum(axis=1)
            cells = np.array([(below < level).sum(axis=1) for level in levels])
            left = (below[rows - start, cells] - levels[:, None]) / chances[rows - start, cells]
            found[:, rows] = self.walls[cells + 1] - left * np.diff(self.walls)[cells]
        return np.asarray(self.noise.units.original(self.noise.mean_at(found)))

    def posterior(self, evidence: Evidence) -> Posterior:
        """For items that have all been measured."""
        firsts, groups = distinct(*evidence.sums)
        states = evidence.take(firsts)
        t, m = self.noise.information(states)
        capped = self.resolvable(t, m)
        moments = self.weights[:, None] * np.column_stack(
            [self.is_right, self.means, np.ones(len(self.means))]
        )
        sums = np.empty((len(t), moments.shape[1]))
        for start in range(0, len(t), _CHUNK):
            part = slice(start, start + _CHUNK)
            sums[part] = self.likelihood(capped[part], m[part]) @ moments
        sums /= sums[:, -1:]
        # The prior's pull falls as 1/t (Tweedie's formula), which undoes the cap.
        mean = m + (sums[:, -2] - m) * capped / t
        posterior = Posterior(np.minimum(sums[:, :-2], 1.0), self.noise.units.original(mean))
        _allow_for_constants(self.question, states, posterior)
        return Posterior(posterior.right[groups], posterior.mean[groups])


def _allow_for_constants(question: Question, evidence: Evidence, posterior: Posterior) -> None:
    """Mix in a point mass on the line, for items whose every value is on it.

    A judge who always says 4 has a mean of exactly 4, which counts as above a line of 4. A smooth population
    would give that even odds. The point mass gets at least enough weight to make "above" the likeliest side.
    """
    at = np.flatnonzero(evidence.is_tied & question.is_on_edge(evidence))
    tied, right = evidence.take(at), posterior.right[at]
    side = question.side_by_mean(tied)
    rest = np.minimum(0.5 / np.maximum(1 - right[np.arange(len(at)), side], 0.5), 1.0)
    rest *= 1 - 1 / (1 + _ODDS_OF_VARYING * _SAME_VALUE**tied.n)
    sides = np.arange(right.shape[1])
    exactly = (sides == side[:, None]) | (sides == side[:, None] - 1) & (question.tolerance > 0)
    posterior.right[at] = exactly + rest[:, None] * (right - exactly)
    posterior.mean[at] = tied.mean + rest * (posterior.mean[at] - tied.mean)


class States(NamedTuple):
    """The measured items, merged into states. `likelihood` has shape (states, cells)."""

    t: Floats
    counts: Floats
    strata: Ints
    likelihood: Floats

    @classmethod
    def of(cls, population: Population, evidence: Evidence, strata: Ints | None = None) -> States:
        measured = np.flatnonzero(evidence.n)
        t, m = population.noise.information(evidence.take(measured))
        t, m, counts, bins = binned(population, population.resolvable(t, m), m)
        likelihood = population.likelihood(t, m)
        if strata is None:
            return cls(t, counts, np.zeros(len(t), np.int64), likelihood)
        table = np.bincount(strata[measured] * len(t) + bins)
        pairs = np.flatnonzero(table)
        # Where there are many states, take a systematic sample of the rarer ones, and weight it up.
        chance = np.minimum(
            table[pairs] * (_MOST_STATES / len(measured) if len(pairs) > _MOST_STATES else 1), 1
        )
        kept = np.diff(np.floor(np.cumsum(chance)), prepend=0) > 0
        strata, bins = np.divmod(pairs[kept], len(t))
        return cls(t[bins], (table[pairs] / chance)[kept], strata, likelihood[bins])

    def standard_error(self, population: Population) -> float:
        """That of the best measured items near an edge, as a natural parameter.

        A state counts for its items that could well lie at the edge, times t². Without that weight, a crowd
        of items with few values would hide what the rest can show.
        """
        t, edges = self.t, population.noise.working(np.array(population.question.edges))
        at_edges = self.likelihood[:, np.abs(population.means[:, None] - edges).argmin(axis=0)]
        near = (self.counts * t * t)[:, None] * at_edges + 1e-200
        return float(np.max(t @ near / near.sum(axis=0) * population.noise.variance(edges)) ** -0.5)


def fit_population(
    question: Question, evidence: Evidence, detail: float = DETAIL, *, learns_early: bool = False
) -> Population:
    """Learn the population from the items. With few it stays a broad default, unless it `learns_early`."""
    evidence = evidence.measured()
    noise = fit_noise(question, evidence)
    default = _default_population(question, noise, noise.means(evidence))
    learns_early = learns_early and noise.bounded and len(evidence) > 0
    if len(evidence) <= FADE_FROM and not learns_early:
        return default
    sample, start = States.of(default, evidence), default.weights
    if learns_early:
        start = average_shape(noise.mean_at(default.walls), sample.likelihood, sample.counts)
    weights = fitted_weights(default, start[None], sample, np.zeros(1), detail)
    # Where the noise dips, items of one mean differ so much in it that the fit can leave a false gap.
    share = _DEFAULT_SHARE_AT_A_DIP * noise.dips
    return Population(question, noise, default.walls, (1 - share) * weights[0] + share * default.weights)


def can_learn(question: Question, items: int) -> bool:
    """Whether values can change a fit. A few yes/no items keep the default population and a known noise."""
    return items > FADE_FROM or not question.scale.is_yes_no


def fitted_weights(
    cells: Population, default: Floats, sample: States, places: Floats, detail: float = DETAIL
) -> Floats:
    """Each stratum's `default` weights times the fitted spline, shrunk back toward them if items are few.

    The spline has no feature narrower than about `detail` standard errors of an item near the line.
    """
    (_, counts, strata, likelihood), items = sample, sample.counts.sum()
    if items <= FADE_FROM:
        return default
    knots = _knot_positions(cells, detail * sample.standard_error(cells))
    learned = fit_log_spline(likelihood, counts, strata, default, knots, places)
    trust = min(items / (items + _DEFAULT_ITEMS), 1 / (1 + (_FADE_OVER / (items - FADE_FROM)) ** 2))
    return np.asarray(trust * learned + (1 - trust) * default)


def lines_of(question: Question, noise: Noise) -> Floats:
    """In working units."""
    return noise.working(np.array(question.lines))


def _default_population(question: Question, noise: Noise, m: Floats) -> Population:
    """Jeffreys' prior on a bounded scale; on "real", a Cauchy as wide as the items seem to be."""
    if noise.bounded:
        return _jeffreys(question, noise)
    lines = lines_of(question, noise)
    centre = (lines[0] + lines[-1]) / 2
    width = max(float(np.median(np.abs(m - centre))) if len(m) else 0.0, centre - lines[0], 1.0)
    ends = np.min(m, initial=lines[0]), np.max(m, initial=lines[-1])
    margin = 8 * width + 0.2 * (ends[1] - ends[0])
    walls = _walls(lines, (ends[0] - margin, ends[1] + margin), _FINEST)
    return _from_distribution(question, noise, walls, np.arctan((walls - centre) / width))


@functools.lru_cache(maxsize=8)
def _jeffreys(question: Question, noise: Noise) -> Population:
    lines = noise.natural(lines_of(question, noise))
    ends = min(lines[0], 0.0) - _LOGIT_REACH, max(lines[-1], 0.0) + _LOGIT_REACH
    walls = _walls(lines, ends, _FINEST / math.sqrt(noise.whole_trials))
    return _from_distribution(question, noise, walls, np.arctan(np.exp(walls / 2)))


def _from_distribution(question: Question, noise: Noise, walls: Floats, below: Floats) -> Population:
    weights = np.maximum(np.diff(below), 1e-30)
    return Population(question, noise, walls, weights / weights.sum())


def _walls(lines: Floats, ends: tuple[float, float], finest: float) -> Floats:
    limits = np.r_[ends[0], (lines[:-1] + lines[1:]) / 2, ends[1]]
    walls = [limits[:1]]
    for line, start, stop in zip(lines, limits[:-1], limits[1:], strict=True):
        walls += [line - _steps(line - start, finest)[-2::-1], line + _steps(stop - line, finest)[1:]]
    return np.unique(np.concatenate(walls))


def _steps(length: float, finest: float) -> Floats:
    stretch = math.asinh(length / finest)
    return finest * np.sinh(np.linspace(0, stretch, min(math.ceil(stretch / _GROWTH), _MOST_CELLS) + 1))


def _knot_positions(population: Population, closest: float) -> Floats:
    """Each cell's place on an axis with a knot at each whole number.

    Knots crowd near the edges, but no closer than the evidence can tell apart: closer ones fit its noise,
    and a chance hole at a line would make every verdict look safe.
    """
    axis = population.axis(max(0.5 * math.sqrt(population.noise.dispersion), closest / _KNOT_SPACING))
    axis -= axis[0]
    return np.asarray(axis / axis[-1] * min(math.ceil(axis[-1] / _KNOT_SPACING), _MOST_KNOTS))


def binned(population: Population, t: Floats, m: Floats) -> tuple[Floats, Floats, Floats, Ints]:
    """Merge items whose likelihoods are nearly the same, so that a fit costs the same at any K.

    Returns each bin's t, m and count of items, and each item's bin.
    """
    cell = np.interp(m, population.means, np.arange(len(population.means)))
    _, groups = np.unique(np.round(np.log(t) / 0.15) * 4096 + np.round(cell * 1.5), return_inverse=True)
    counts = np.bincount(groups).astype(np.float64)
    information = np.bincount(groups, t)
    return information / counts, np.bincount(groups, t * m) / information, counts, groups
