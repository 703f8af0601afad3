"""What is believed about each item's true mean μ, before its own values are taken into account.

The items are drawn from a population g, which is learned from all their values together. An item's own
values then give its posterior, from which every choice and every best guess follows:

    P(μ | values) ∝ g(μ) · P(values | μ).

`population` learns g, and `noise` the second factor. Features and earlier studies only refine g: `prediction`
predicts each item's mean from them, and `strata` groups the items by that, with a g for each group.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.items import Items
from cutline.items.features import has_features
from cutline.model.dear import cost_matters, with_cost
from cutline.model.inputs import earlier_quantiles
from cutline.model.noise import Noise
from cutline.model.population import DETAIL, Population, Posterior, fit_population
from cutline.model.prediction import predict
from cutline.model.strata import fit_strata
from cutline.question import Question
from cutline.scales.evidence import Evidence, distinct

# A plan solves a stopping problem for each stratum, so it has fewer. A result can afford finer ones.
STRATA_FOR_PLANS, STRATA_FOR_RESULTS = 16, 64
# With fewer measured items than this, no regression could beat one population.
_FEWEST_ITEMS = 8


@dataclass(frozen=True, eq=False)
class Belief:
    """For each item a stratum, and for each stratum the population that its items are drawn from.

    The populations differ in their weights alone. `strata` is None where all items are alike.
    `shares` says how much of the variance between the items each feature accounts for. `is_smooth` says
    that the means are one smooth surface over the features. Neither is stored.
    """

    populations: tuple[Population, ...]
    strata: Ints | None = None
    shares: dict[str, float] = field(default_factory=dict)
    is_smooth: bool = False

    @property
    def question(self) -> Question:
        """With the line that was learned, if the study has no threshold."""
        return self.populations[0].question

    @property
    def noise(self) -> Noise:
        return self.populations[0].noise

    @property
    def weights(self) -> Floats:
        """Shape (strata, cells)."""
        return np.array([population.weights for population in self.populations])

    def strata_of(self, items: int) -> Ints:
        """Items that were added since the fit stand in the first stratum."""
        known = np.zeros(0, np.int64) if self.strata is None else self.strata
        return np.concatenate([known, np.zeros(items - len(known), np.int64)])

    def members(self, strata: Ints) -> Iterator[tuple[Population, Ints]]:
        """Each population, and the positions in `strata` that belong to it."""
        for stratum, population in enumerate(self.populations):
            yield population, np.flatnonzero(strata == stratum)

    def posterior(self, evidence: Evidence, strata: Ints) -> Posterior:
        """For items with this evidence, in these strata. One with no value has its stratum's population."""
        sides = len(self.question.sides)
        right, mean = np.empty((len(evidence), sides)), np.empty(len(evidence))
        for population, members in self.members(strata):
            right[members] = population.weights @ population.is_right
            mean[members] = self.noise.units.original(population.weights @ population.means)
            measured = members[evidence.n[members] > 0]
            right[measured], mean[measured] = population.posterior(evidence.take(measured))
        return Posterior(right, mean)

    def quantiles(self, evidence: Evidence, strata: Ints, levels: Floats) -> Floats:
        """Of the posteriors, in the scale's own units. The shape is (levels, K)."""
        firsts, state_of = distinct(*evidence.sums, strata)
        found = np.empty((len(levels), len(firsts)))
        for population, members in self.members(strata[firsts]):
            found[:, members] = population.quantiles(evidence.take(firsts[members]), levels)
        return found[:, state_of]

    def asked(self, question: Question) -> Belief:
        """The same populations, whose chances are those of another question's sides."""
        populations = tuple(replace(each, question=question) for each in self.populations)
        return replace(self, populations=populations)

    def without_tolerance(self) -> Belief:
        """Its chances are those of being on a side, rather than near enough to it."""
        return self.asked(replace(self.question, tolerance=0.0))

    def pooled(self, items: int) -> Population:
        """The population of all the items together."""
        sizes = np.bincount(self.strata_of(items), minlength=len(self.populations))
        return replace(self.populations[0], weights=sizes @ self.weights / items)


def fit_belief(
    question: Question,
    items: Items,
    evidence: Evidence,
    strata: int = STRATA_FOR_PLANS,
    detail: float = DETAIL,
    *,
    learns_early: bool = False,
) -> Belief:
    """Learn the populations of at most so many `strata`, from the features and the values so far."""
    pooled = fit_population(question, evidence, detail, learns_early=learns_early)
    if cost_matters(items, pooled, evidence):
        items = with_cost(items)
    if not has_features(items) or np.count_nonzero(evidence.n) < _FEWEST_ITEMS:
        return Belief((pooled,))
    prediction, earlier = predict(items, pooled.noise, evidence), earlier_quantiles(items, pooled.noise)
    fitted = fit_strata(pooled, prediction, earlier, evidence, strata) if prediction.shares else None
    return Belief((pooled,)) if fitted is None else Belief(*fitted, prediction.shares, prediction.is_smooth)
