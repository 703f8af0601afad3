"""Weighing raters: the two-coin model of Dawid and Skene (1979), for items that are truly yes or truly no.

Rater r is right with chance a_r on a true yes, and b_r on a true no. Their yes then adds ln(a_r/(1 − b_r)) to
an item's log odds, and their no adds ln((1 − a_r)/b_r). The chances have beta priors around the raters'
average, and are integrated out by collapsed variational inference (CVB0): an answer is weighed by what its
rater's other answers show, so that no answer vouches for itself.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.model.glm import regress
from cutline.model.inputs import Inputs
from cutline.model.predictive import chance_of
from cutline.model.raters import Ratings
from cutline.scales.evidence import Evidence

# The prior: raters are right this often, which counts for so many answers. It is weak, and only breaks the
# model's symmetry between yes and no.
_USUAL, _PSEUDO_COUNT = 0.75, 4.0
_MOST_STEPS, _STEPS_A_REGRESSION, _CONVERGED = 60, 10, 1e-3


class Weights(NamedTuple):
    """What a rater's no and yes add to an item's log odds, and the mean step toward the truth."""

    no: float
    yes: float
    worth: float


class Weighing(NamedTuple):
    """A rater who isn't known has the `usual` weights."""

    by_rater: dict[str, Weights]
    usual: Weights

    def of(self, rater: str | None) -> Weights:
        return self.by_rater.get(rater or "", self.usual)


def weigh(
    ratings: Ratings, evidence: Evidence, truth: Floats, inputs: Inputs | None = None
) -> tuple[Weighing, Floats, Floats]:
    """The raters' weights; each item's log odds of yes before any answer; and those after its answers.

    A value with no rater is the average rater's. `truth` is NaN where it isn't known. Where it is, it shows
    who was right, but the item's own log odds leave it out. With `inputs`, the prior is a logistic regression
    on them, which is fitted in turns with the rest (Raykar and others 2010).
    """
    from scipy.special import expit, logit

    size, count, once = len(evidence), len(ratings.names), ratings.once
    items, raters, yes = once.positions, once.raters, once.values
    unnamed = evidence.n - np.bincount(ratings.positions, minlength=size)
    unnamed_yes = evidence.total - np.bincount(ratings.positions, ratings.values, size)
    # An answer that is alone on its item says nothing of its rater.
    known = ~np.isnan(truth)
    informative = known | (np.bincount(items, minlength=size) + unnamed > 1)
    answered = np.flatnonzero(known | (evidence.n > 0))
    # Rows are for the truths no and yes. `right` is whether an answer would be right under each.
    right = np.stack([1 - yes, yes])
    p_yes = expit(np.bincount(items, 2 * yes - 1, size) + 2 * unnamed_yes - unnamed)
    for number in range(_MOST_STEPS):
        p_yes = np.where(known, truth, p_yes)
        chances = np.stack([1 - p_yes, p_yes])[:, items] * informative[items]
        seen, hits = (
            np.stack([np.bincount(raters, row, count) for row in each]) for each in (chances, chances * right)
        )
        seen_with_prior = seen + _PSEUDO_COUNT
        # The average is over raters, so that a few who answered a lot don't set it.
        usual = ((hits / seen_with_prior).sum(axis=1, keepdims=True) + _USUAL * _PSEUDO_COUNT) / (
            (seen / seen_with_prior).sum(axis=1, keepdims=True) + _PSEUDO_COUNT
        )
        hits_with_prior = hits + _PSEUDO_COUNT * usual
        accuracy = (hits_with_prior[:, raters] - chances * right) / (seen_with_prior[:, raters] - chances)
        if inputs is None:
            prior = np.full(size, logit((p_yes[informative].sum() + 5) / (informative.sum() + 10)))
        elif number % _STEPS_A_REGRESSION == 0:
            prior = logit(
                chance_of(regress(inputs, answered, p_yes[answered], logistic=True)).clip(1e-5, 1 - 1e-5)
            )
        log_odds = (
            prior
            + np.bincount(items, _log_ratio(accuracy, yes, 1 - yes), size)
            + _log_ratio(usual, unnamed_yes, unnamed - unnamed_yes)
        )
        # Half steps keep the iteration from swinging between two answers.
        step = (expit(log_odds) - p_yes) / 2 * ~known
        p_yes = p_yes + step
        if np.abs(step).max() < _CONVERGED and (inputs is None or number % _STEPS_A_REGRESSION == 0):
            break
    by_rater = dict(zip(ratings.names, _weights(hits_with_prior / seen_with_prior), strict=True))
    return Weighing(by_rater, *_weights(usual)), prior, log_odds


def _log_ratio(accuracy: Floats, yeses: Floats | float, noes: Floats | float) -> Floats:
    on_no, on_yes = accuracy
    return np.asarray(yeses * np.log(on_yes / (1 - on_no)) + noes * np.log((1 - on_yes) / on_no))


def _weights(accuracy: Floats) -> list[Weights]:
    no, yes = _log_ratio(accuracy, 0, 1), _log_ratio(accuracy, 1, 0)
    worth = (accuracy.sum(axis=0) - 1) * (yes - no) / 2
    return list(map(Weights._make, np.column_stack([no, yes, worth]).tolist()))
