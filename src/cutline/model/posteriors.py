"""Each item's posterior: what is believed about its true mean, once its own values are taken into account."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.belief import Belief
from cutline.model.estimates import Estimate, Whole, estimate_around
from cutline.model.guesses import likeliest_side
from cutline.model.overall import ItemSet
from cutline.model.population import Posterior
from cutline.question import Question
from cutline.scales.evidence import Evidence, distinct

_CHUNK = 4096
# The chance that a lone value far from all the others is a gross error. It is under a half, so that the
# value still sets its item's side.
_GROSS_ERROR = 0.25


class Posteriors(ABC):
    """All that a goal or a result may ask about the items' true means. Numbers are in the scale's own units.

    Items with the same posterior share a state, and `state_of` has each item's. A posterior is a chance for
    each of some cells of the scale.
    """

    question: Question
    state_of: Ints

    @property
    @abstractmethod
    def right(self) -> Floats:
        """Shape (K, sides): the chance that each side is a right answer."""

    @property
    @abstractmethod
    def above(self) -> Floats:
        """The chance of being above the highest edge, whatever the tolerance."""

    @property
    @abstractmethod
    def mean(self) -> Floats: ...

    @property
    def likeliest(self) -> Ints:
        return np.asarray(self.right.argmax(axis=1))

    @property
    @abstractmethod
    def walls(self) -> Floats:
        """The ends of the cells, ascending."""

    @property
    def centres(self) -> Floats:
        """The value that stands for each cell."""
        return (self.walls[1:] + self.walls[:-1]) / 2

    @abstractmethod
    def by_cell(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Some states at a time: their numbers, their counts of items, and their chances of each cell."""

    @abstractmethod
    def whole(self, confidence: float) -> Whole:
        """The mean of the true means, and how many lie on each side."""

    def average(
        self, confidence: float, among: Ints | None = None, of: Callable[[Floats], Floats] | None = None
    ) -> Estimate:
        """The mean of the true means of some items or all, or the mean of a function `of` them.

        This takes the posteriors as independent. Those that share a fitted model must add its error.
        """
        middles = (self.walls[:-1] + self.walls[1:]) / 2
        values = middles if of is None else of(middles)
        means, variances = np.empty((2, self.state_of.max() + 1))
        for rows, _, chances in self.by_cell():
            means[rows] = chances @ values
            variances[rows] = (chances * (values - means[rows, None]) ** 2).sum(axis=1)
        states = self.state_of if among is None else self.state_of[among]
        error = float(np.sqrt(variances[states].sum())) / len(states)
        return estimate_around(means[states].mean(), error, self.question.scale, confidence)


class PopulationPosteriors(Posteriors):
    """By Bayes' rule, from the population of each item's stratum and the likelihood of its sums."""

    def __init__(self, belief: Belief, evidence: Evidence, costs: Floats | None = None) -> None:
        self._all = ItemSet(belief, evidence, costs)
        self.belief, self.evidence, self.question = belief, evidence, belief.question
        strata = belief.strata_of(len(evidence))
        firsts, self.state_of = distinct(*evidence.sums, strata)
        self._states, self._strata = evidence.take(firsts), strata[firsts]

    @functools.cached_property
    def _posterior(self) -> Posterior:
        states, noise = self._states, self.belief.noise
        posterior, (low, high) = self.belief.posterior(states, self._strata), noise.fences
        means = noise.working(states.mean)
        lone = np.flatnonzero((states.n == 1) & ((means <= low) | (means >= high)))
        if len(lone):
            unmeasured = Evidence(0 * lone, np.zeros(len(lone)), np.zeros(len(lone)))
            prior = self.belief.posterior(unmeasured, self._strata[lone])
            posterior.right[lone] += _GROSS_ERROR * (prior.right - posterior.right[lone])
        return posterior

    @functools.cached_property
    def right(self) -> Floats:
        return self._posterior.right[self.state_of]

    @property
    def above(self) -> Floats:
        if not self.question.tolerance:
            return self.right[:, -1]
        exactly = self.belief.without_tolerance().posterior(self._states, self._strata)
        return np.asarray(exactly.right[self.state_of, -1])

    @property
    def mean(self) -> Floats:
        return self._posterior.mean[self.state_of]

    @property
    def likeliest(self) -> Ints:
        return likeliest_side(self.question, self._states, self._posterior)[self.state_of]

    @property
    def walls(self) -> Floats:
        noise = self.belief.noise
        return np.asarray(noise.units.original(noise.mean_at(self.belief.populations[0].walls)))

    def by_cell(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        counts = np.bincount(self.state_of)
        for population, members in self.belief.members(self._strata):
            for start in range(0, len(members), _CHUNK):
                rows = members[start : start + _CHUNK]
                chances = population.weights * population.likelihood_of(self._states.take(rows))
                yield rows, counts[rows], chances / chances.sum(axis=1, keepdims=True)

    def whole(self, confidence: float) -> Whole:
        return self._all.whole(confidence)

    def average(
        self, confidence: float, among: Ints | None = None, of: Callable[[Floats], Floats] | None = None
    ) -> Estimate:
        return (self._all if among is None else self._all.take(among)).mean(confidence, of)
