"""From a study's evidence to its verdicts, by two ways that meet only at the end.

    belief and values  →  posteriors  →  best guesses: side, p_correct, estimate, overall, select
    values alone       →  e-values    →  guarantees:   settled, low, high

A guarantee overrules a guess, and never the other way round.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.guarantees.intervals import Bounds, Guarantee, proved_top
from cutline.items import ItemId, Items
from cutline.items.costs import COST, costs_vary
from cutline.items.features import has_features
from cutline.model.belief import STRATA_FOR_RESULTS
from cutline.model.estimates import Whole
from cutline.model.guesses import likeliest_side, surest
from cutline.model.inputs import by_given_name
from cutline.model.overall import whole_set
from cutline.model.raters import Ratings
from cutline.model.top import chances_of_top, fit_with_line, top_sides
from cutline.model.weighing import weigh
from cutline.policies.planning import uses_belief
from cutline.question import NO_SIDE, Question
from cutline.results.verdicts import Spending, Verdicts
from cutline.scales.evidence import Evidence, distinct


class Analysis:
    """The belief, the posteriors and the bounds behind a result. `side` has each item's verdict.

    `out` is how many values each item's open tickets may bring. The `failing` items get no predicted side.
    """

    def __init__(
        self,
        items: Items,
        question: Question,
        evidence: Evidence,
        out: Ints,
        guarantee: Guarantee,
        policy: str,
        failing: Sequence[ItemId] = (),
        ratings: Ratings | None = None,
    ) -> None:
        self.belief = fit_with_line(question, items, evidence, STRATA_FOR_RESULTS)
        self.question = question = self.belief.question
        self.items, self.evidence, self.guarantee = items, evidence, guarantee
        self._whole: Whole | None = None

        # Items in the same state are worked out once. A rater's repeats are no part of a guarantee.
        strata = self.belief.strata_of(len(items))
        independent = ratings.independent if ratings else None
        p_yes = weigh(ratings, evidence).p_yes if ratings and ratings.weighed else None
        extra = [*(independent.sums if independent else ()), *([] if p_yes is None else [p_yes])]
        firsts, self._state_of = distinct(*evidence.sums, out, strata, *extra)
        states, independent = evidence.take(firsts), independent or evidence

        self._bounds = Bounds(question, guarantee, independent.take(firsts), out[firsts])
        self._settled = guarantee.settled(question, self._bounds.proof.log_e[self._state_of])

        # The paper's policies, with nothing else to go by, take each item's side from its own mean.
        by_belief = uses_belief(policy) or has_features(items)
        guess = self._guess(states, strata[firsts], by_belief)
        if p_yes is not None:
            self._set_chances(p_yes)
            guess = (p_yes[firsts] >= 0.5).astype(np.int64)

        proved, judged = self._bounds.proof.side, self._judged(failing)
        self.side: Ints = np.where(
            judged, np.where(proved == NO_SIDE, guess, proved)[self._state_of], NO_SIDE
        )
        if question.goal.ranks:
            self._rank(proved_top(question, guarantee, independent, out), by_belief)

    def _guess(self, states: Evidence, strata: Ints, by_belief: bool) -> Ints:
        """Keep each item's posterior, and return each state's likeliest side."""
        question = self.question
        exact = posterior = self.belief.posterior(states, strata)
        if question.tolerance:
            exact = self.belief.without_tolerance().posterior(states, strata)
        self._right, self._mean = posterior.right[self._state_of], posterior.mean[self._state_of]
        self._above = exact.right[self._state_of, -1]
        if not by_belief:
            return question.side_by_mean(states)
        guess = likeliest_side(question, states, posterior)
        if question.is_band:
            # An interval can rule one side out without choosing between the others.
            (low, high), cuts = self._bounds.interval, np.array([-np.inf, *question.edges, np.inf])
            possible = (low < cuts[guess + 1]) & (high > cuts[guess])
            guess = np.where(possible, guess, guess + np.sign(question.side_by_mean(states) - guess))
        return guess

    def _set_chances(self, above: Floats) -> None:
        """In place of the posterior's."""
        self._above, self._right = above, np.column_stack([1 - above, above])

    def _judged(self, failing: Sequence[ItemId]) -> Bools:
        """An item with no value gets a side only if the study may have passed it over on purpose."""
        items, n = self.items, self.evidence.n
        predicts = has_features(items) or (COST in items.columns and costs_vary(items.columns[COST]))
        predicted = np.full(len(items), predicts and n.any())
        predicted[items.positions_of(failing)] = False
        return np.asarray(predicted | (n > 0))

    def _rank(self, proved: Ints, by_belief: bool) -> None:
        """With no threshold, "above" means among the top, which depends on all the other items too."""
        self._set_chances(chances_of_top(self.belief, self.evidence))
        self._settled = proved != NO_SIDE
        merits = [self._above, self._mean] if by_belief else [self.evidence.mean, self._above, self._mean]
        shown = np.where(self._settled, proved, 0.5)
        self.side = top_sides(self.question.goal, [shown, *merits], self.side != NO_SIDE)

    def chance_of(self, side: int) -> Floats:
        """For each item, the chance that this side is a right answer. NaN for one that has no verdict."""
        return np.where(self.side != NO_SIDE, self._right[:, side], np.nan)

    def whole(self) -> Whole:
        self._whole = self._whole or whole_set(self.belief, self.evidence, self.guarantee.confidence)
        return self._whole

    def verdicts(self, spending: Spending) -> Verdicts:
        evidence, judged, goal = self.evidence, self.side != NO_SIDE, self.question.goal
        low, high = (end[self._state_of] for end in self._bounds.interval)
        columns = {
            "n": evidence.n,
            "mean": evidence.mean,
            "side": self.side,
            "p_correct": np.where(judged, self._right[np.arange(len(evidence)), self.side], np.nan),
            "estimate": np.where(judged, np.clip(self._mean, low, high), np.nan),
            "settled": self._settled,
            "low": low,
            "high": high,
            "variance": np.where(evidence.n > 1, evidence.scatter, np.nan) / np.maximum(evidence.n - 1, 1),
            "failed": spending.failed,
            "p_above": np.where(judged, self._above, np.nan),
            "predicted": judged & (evidence.n == 0),
        }
        found = len(surest(self.chance_of(1), goal.precision)) if goal.find else 0
        confidence, helped = self.guarantee.confidence, by_given_name(self.belief.shares, self.items)
        return Verdicts(
            self.question, confidence, self.items.ids, columns, spending, self.whole, helped, found
        )
