"""The learned prior: the population of true means that the items come from, and posteriors under it."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutline.evidence import Evidence, distinct
from cutline.model.noise import Noise, fit_noise
from cutline.model.spline import fit_log_spline
from cutline.question import Floats, Question

# Cells grow by a tenth each, away from the nearest line, so that any posterior near a line spans several.
_FINEST, _GROWTH, _MOST_CELLS = 0.01, 0.1, 90
_LOGIT_REACH = 8.0
_KNOT_SPACING, _MOST_KNOTS = 0.3, 40
_DEFAULT_ITEMS, _FADE_FROM, _FADE_OVER = 3.0, 20, 50.0
_CHUNK = 4096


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
        """Shape (cells, sides): 1 where a side is a right answer."""
        ends = self.noise.working(np.array(self.question.right_for))
        return ((self.means[:, None] >= ends[:, 0]) & (self.means[:, None] < ends[:, 1])).astype(np.float64)

    def resolvable(self, t: Floats, m: Floats) -> Floats:
        """Cap information where the cells are too coarse for it, which is many deviations from any line."""
        widths = np.diff(self.noise.mean_at(self.walls))
        return np.minimum(t, np.interp(m, self.means, 4 * self.noise.variance(self.means) / widths**2))

    def likelihood(self, t: Floats, m: Floats) -> Floats:
        """Shape (states, cells), scaled to peak at 1."""
        log_likelihood = self.noise.log_likelihood(t, m, self.means)
        log_likelihood -= log_likelihood.max(axis=1, keepdims=True)
        return np.exp(np.maximum(log_likelihood, -600.0, out=log_likelihood), out=log_likelihood)

    def posterior(self, evidence: Evidence) -> Posterior:
        """For items that have all been measured."""
        firsts, groups = distinct(evidence.n, evidence.total, evidence.squares)
        t, m = self.noise.information(evidence.take(firsts))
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
        return Posterior(np.minimum(sums[groups, :-2], 1.0), self.noise.units.original(mean)[groups])


def fit_population(question: Question, evidence: Evidence, detail: float = 1.2) -> Population:
    """Learn the population from the items themselves. With few items it stays a broad default.

    Its shape has no feature narrower than about `detail` standard errors of an item near the line.
    """
    evidence = evidence.take(np.flatnonzero(evidence.n))
    noise = fit_noise(question, evidence)
    t, m = noise.information(evidence)
    default = _default_population(question, noise, m)
    items = len(evidence)
    if items <= _FADE_FROM:
        return default
    t, m, counts = _binned(default, default.resolvable(t, m), m)
    likelihood = default.likelihood(t, m)
    knots = _knot_positions(default, detail * _blur(default, t, counts[:, None] * likelihood))
    learned = fit_log_spline(likelihood, counts, default.weights, knots)
    trust = min(items / (items + _DEFAULT_ITEMS), 1 / (1 + (_FADE_OVER / (items - _FADE_FROM)) ** 2))
    return Population(question, noise, default.walls, trust * learned + (1 - trust) * default.weights)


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


def _blur(population: Population, t: Floats, presence: Floats) -> float:
    """The standard error of the items near the best measured edge, as a natural parameter.

    `presence` has shape (states, cells): how many items of each state could well lie in each cell.
    """
    edges = population.noise.working(np.array(population.question.edges))
    near = presence[:, np.abs(population.means[:, None] - edges).argmin(axis=0)] + 1e-200
    return float(np.max(t @ near / near.sum(axis=0) * population.noise.variance(edges)) ** -0.5)


def _knot_positions(population: Population, closest: float) -> Floats:
    """Each cell's place on an axis with a knot at each whole number.

    Knots crowd near the edges, but no closer than the evidence can tell apart: closer ones fit its noise,
    and a chance hole at a line would make every verdict look safe.
    """
    noise = population.noise
    edges = noise.natural(noise.working(np.array(population.question.edges)))
    centres = noise.natural(population.means)
    unit = max(0.5 * math.sqrt(noise.dispersion), closest / _KNOT_SPACING)
    axis = np.arcsinh((centres[:, None] - edges) / unit).mean(axis=1)
    axis -= axis[0]
    return np.asarray(axis / axis[-1] * min(math.ceil(axis[-1] / _KNOT_SPACING), _MOST_KNOTS))


def _binned(population: Population, t: Floats, m: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge items whose likelihoods are nearly the same, so that a fit costs the same at any K."""
    cell = np.interp(m, population.means, np.arange(len(population.means)))
    _, groups = np.unique(np.round(np.log(t) / 0.15) * 4096 + np.round(cell * 1.5), return_inverse=True)
    counts = np.bincount(groups).astype(np.float64)
    information = np.bincount(groups, t)
    return information / counts, np.bincount(groups, t * m) / information, counts
