"""The items that a plan is made for: assumed by the user, or drawn from what a pilot shows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cutline.evidence import Evidence
from cutline.files import Log
from cutline.model.noise import Noise
from cutline.model.population import Population, fit_population
from cutline.question import Floats, Ints, Question
from cutline.simulation.values import Source, bernoulli, logged, normal

# A forecast is trusted up to this many times the pilot's values an item: less, if the pilot has few items.
_REACH, _REACH_OF_FEW, _FEW_ITEMS = 8, 2, 100
_MOST_TRIALS = 16


class ItemModel(Protocol):
    """Where a simulated study gets its items."""

    @property
    def size(self) -> int:
        """How many items were given."""

    @property
    def reach(self) -> float:
        """The budget per item beyond which a forecast is a guess."""

    def draw(self, chosen: Ints, random: np.random.Generator) -> Source:
        """Items like those at these positions."""


@dataclass(frozen=True)
class Assumed:
    source: Source
    reach: float = math.inf

    @property
    def size(self) -> int:
        return len(self.source.means)

    def draw(self, chosen: Ints, random: np.random.Generator) -> Source:
        source = self.source
        if len(source.deviations):
            return normal(source.means[chosen], source.deviations[chosen])
        return bernoulli(source.means[chosen])


@dataclass(frozen=True)
class Piloted:
    """A pilot's means are too spread out, being noisy. So each true mean is drawn from its posterior."""

    population: Population
    evidence: Evidence

    @classmethod
    def fit(cls, log: Log, question: Question) -> Piloted:
        origin = float(log.values[0]) if question.scale.origin is None else question.scale.origin
        n, total, squares = np.array(
            [np.bincount(log.positions, log.counts * (log.values - origin) ** power) for power in range(3)]
        )
        evidence = Evidence(n.astype(np.int64), total, squares, origin)
        # A forecast leans on the density at the line alone, so it needs a smoother fit than a study does.
        return cls(fit_population(question, evidence, detail=2.4), evidence)

    @property
    def size(self) -> int:
        return len(self.evidence)

    @property
    def reach(self) -> float:
        n = self.evidence.n
        # Without repeats, nothing tells the noise from the spread of the items.
        if np.mean(n > 1) < 0.1:
            return 0.0
        return float(n.mean()) * (_REACH if self.size >= _FEW_ITEMS else _REACH_OF_FEW)

    def draw(self, chosen: Ints, random: np.random.Generator) -> Source:
        population, noise, count = self.population, self.population.noise, len(chosen)
        t, m = noise.information(self.evidence.take(chosen))
        below = np.cumsum(population.likelihood(population.resolvable(t, m), m) * population.weights, axis=1)
        cells = (below < random.random((count, 1)) * below[:, -1:]).sum(axis=1)
        means = noise.mean_at(random.uniform(population.walls[cells], population.walls[cells + 1]))
        if not noise.bounded:
            return normal(noise.units.original(means), np.full(count, noise.units.span))
        return bernoulli(means) if population.question.scale.kind == "binary" else _ratings(means, noise)


def _ratings(means: Floats, noise: Noise) -> Source:
    """Binomial shares, drawn in toward the mean until their variance is the one that was fitted."""
    from scipy.special import comb

    trials = min(int(1 / noise.dispersion), _MOST_TRIALS)
    yes, means = np.arange(trials + 1), means[:, None]
    values = means + math.sqrt(noise.dispersion * trials) * (yes / trials - means)
    chances = comb(trials, yes) * means**yes * (1 - means) ** (trials - yes)
    positions = np.repeat(np.arange(len(means)), trials + 1)
    return logged(positions, noise.units.original(values.ravel()), chances.ravel())
