"""Rankers that spend on the mean of all the items, and not on their sides.

The mean's variance is Σ σᵢ²/nᵢ over the items, which is least when nᵢ ∝ σᵢ/√costᵢ (Neyman's allocation). So
the next value goes where it takes the most off that sum, σᵢ²/(nᵢ·(nᵢ + 1)), for its cost. σᵢ² is replaced by
its posterior mean: an item that has always passed is probably steady if most such items have proved to be.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cutline.model.belief import Belief
from cutline.model.noise import trials_per_value
from cutline.scales.evidence import scatter_of
from cutline.stopping.ranker import UNMEASURED

# Steady-looking items also teach the population, which Neyman's rule ignores. So the variances are evened out
# a little. On an eval's log, powers from 0.5 to 1 did about equally well, and higher ones worse.
_TEMPERING = 0.75


class InTurns:
    """Equal repeats. Ties go by the study's seeded order, so every turn takes the items in that order."""

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        return float(n + out)


@dataclass(frozen=True)
class Neyman:
    """Unmeasured items go first, in the seeded order, so that they are a fair sample whatever they cost."""

    belief: Belief
    origin: float

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        if n + out == 0:
            return UNMEASURED
        noise, population = self.belief.noise, self.belief.populations[stratum]
        chances, trials = population.weights, 1 / noise.dispersion
        if n:
            m = noise.units.working(self.origin) + total / (n * noise.units.span)
            m = min(max(m, 0.0), 1.0) if noise.bounded else m
            trials = trials_per_value(noise, n, m, scatter_of(n, total, squares))
            chances = chances * population.likelihood(np.array([n * trials]), np.array([m]))[0]
        means = population.means
        variance = chances @ (noise.variance(means) * noise.relative(means)) / chances.sum() / trials
        return math.log((n + out) * (n + out + 1) / variance**_TEMPERING)
