"""The items that a plan is made for: assumed by the user, or drawn from what a pilot shows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError
from cutline.files import Log
from cutline.items import Column, Items
from cutline.items.features import FEATURE
from cutline.model.belief import STRATA_FOR_RESULTS, Belief, fit_belief
from cutline.model.noise import Noise
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.simulation.values import Source, bernoulli, logged, normal

# A forecast is trusted up to this many times the pilot's values an item, or less if the pilot has few items.
# benchmarks/league.py measures the error of forecasts within that reach.
_REACH, _REACH_OF_FEW, _FEW_ITEMS = 8, 2, 100
_MOST_TRIALS = 16


@dataclass(frozen=True)
class Assumed:
    """Items of known means. `reach` is the budget an item beyond which a forecast is a guess."""

    source: Source
    features: dict[str, Column] = field(default_factory=dict)
    reach: float = math.inf

    @property
    def size(self) -> int:
        return len(self.source.means)

    def draw(self, chosen: Ints, random: np.random.Generator) -> Source:
        """Items like those at these positions, which may repeat."""
        source = self.source
        if len(source.deviations):
            return normal(source.means[chosen], source.deviations[chosen])
        return bernoulli(source.means[chosen])

    def features_of(self, chosen: Ints) -> dict[str, Column]:
        if len(chosen) > self.size:
            raise CutlineError(
                "With features, --items can't be more than the means that are given: copies of an item "
                "would give each other away. List every item, or plan from a pilot."
            )
        return {name: column[chosen] for name, column in self.features.items()}


@dataclass(frozen=True)
class Piloted:
    """Empirical Bayes: each true mean is drawn from its posterior, since noise spreads the pilot's own."""

    belief: Belief
    evidence: Evidence
    features: dict[str, Column]

    @classmethod
    def fit(cls, log: Log, question: Question) -> Piloted:
        origin = float(log.values[0]) if question.scale.origin is None else question.scale.origin
        n, total, squares = np.array(
            [np.bincount(log.positions, log.counts * (log.values - origin) ** power) for power in range(3)]
        )
        evidence = Evidence(n.astype(np.int64), total, squares, origin)
        # A forecast leans on the density at the line alone, so it needs a smoother fit than a study does.
        items = Items(list(log.items), {FEATURE + name: column for name, column in log.features.items()})
        return cls(
            fit_belief(question, items, evidence, STRATA_FOR_RESULTS, detail=2.4), evidence, log.features
        )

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
        population, noise, count = self.belief.populations[0], self.belief.noise, len(chosen)
        weights = self.belief.weights[self.belief.strata_of(self.size)[chosen]]
        below = np.cumsum(population.likelihood_of(self.evidence.take(chosen)) * weights, axis=1)
        cells = (below < random.random((count, 1)) * below[:, -1:]).sum(axis=1)
        means = noise.mean_at(random.uniform(population.walls[cells], population.walls[cells + 1]))
        if not noise.bounded:
            return normal(noise.units.original(means), np.full(count, noise.units.span))
        return bernoulli(means) if population.question.scale.is_yes_no else _ratings(means, noise)

    def features_of(self, chosen: Ints) -> dict[str, Column]:
        if len(chosen) <= self.size:
            return {name: column[chosen] for name, column in self.features.items()}
        # Copies of an item would give each other away, so they keep only what the pilot made of its features.
        predictions = self.belief.weights @ self.belief.populations[0].means
        return {"prediction": predictions[self.belief.strata_of(self.size)[chosen]]}


ItemModel: TypeAlias = Assumed | Piloted


def _ratings(means: Floats, noise: Noise) -> Source:
    """Ratings with these means: binomial proportions, shrunk toward the mean to the fitted variance."""
    from scipy.special import comb

    trials = min(int(1 / noise.dispersion), _MOST_TRIALS)
    yes, means = np.arange(trials + 1), means[:, None]
    values = means + math.sqrt(noise.dispersion * trials) * (yes / trials - means)
    chances = comb(trials, yes) * means**yes * (1 - means) ** (trials - yes)
    positions = np.repeat(np.arange(len(means)), trials + 1)
    return logged(positions, noise.units.original(values.ravel()), chances.ravel())
