"""Weighing raters: the two-coin model of Dawid and Skene (1979), for items that are truly yes or truly no.

Each rater says yes with one chance if the truth is yes, and with another if it is no. Those chances have beta
priors around the raters' average, and are integrated out by collapsed variational inference (CVB0): an answer
is weighed by what its rater's other answers show, so that no answer vouches for itself.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.model.raters import Ratings
from cutline.scales.evidence import Evidence

# Before any answer, raters are taken to be right this often. That counts as so many answers.
_USUAL, _STRENGTH = 0.75, 4.0
_STEPS = 60
# The model takes raters to err independently, but real ones are misled by the same items.
_TEMPER = 0.5


class Weighing(NamedTuple):
    """`log_odds` of yes for each item. `worth` is how far each rater's answer is expected to move them."""

    log_odds: Floats
    worth: dict[str, float]
    usual_worth: float

    @property
    def p_yes(self) -> Floats:
        return _chance(_TEMPER * self.log_odds)

    def sureness(self, position: int, out: int) -> float:
        """How far an item's log odds are from even, if its open tickets each move them further."""
        return abs(float(self.log_odds[position])) + out * max(self.usual_worth, 0.1)


def _chance(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def weigh(ratings: Ratings, evidence: Evidence) -> Weighing:
    """Values in `evidence` that have no rater count as the average rater's."""
    size, count, once = len(evidence.n), len(ratings.names), ratings.once
    items, raters, yes = once.positions, once.raters, once.values
    others = evidence.n - np.bincount(ratings.positions, minlength=size)
    ones = (
        evidence.total + evidence.n * evidence.origin - np.bincount(ratings.positions, ratings.values, size)
    )
    unnamed = np.stack([others - ones, ones])
    # An answer that is alone on its item says nothing of its rater.
    informative = np.bincount(items, minlength=size) + others > 1
    # Rows are for the truths no and yes. `right` is whether an answer would be right under each.
    right, usual = np.stack([1 - yes, yes]), np.full((2, 1), _USUAL)
    belief = _chance(np.bincount(items, 2 * yes - 1, size) + unnamed[1] - unnamed[0])
    for _ in range(_STEPS):
        truth = np.stack([1 - belief, belief])[:, items] * informative[items]
        seen, hits = (
            np.stack([np.bincount(raters, row, count) for row in each]) for each in (truth, truth * right)
        )
        # The average is over raters, so that a few who answered a lot don't set it.
        trust = seen / (seen + _STRENGTH)
        total = (hits / (seen + _STRENGTH)).sum(axis=1, keepdims=True) + _USUAL * _STRENGTH
        usual = total / (trust.sum(axis=1, keepdims=True) + _STRENGTH)
        accuracy = (hits[:, raters] - truth * right + _STRENGTH * usual) / (
            seen[:, raters] - truth + _STRENGTH
        )
        share = (belief[informative].sum() + 5) / (informative.sum() + 10)
        log_odds = (
            np.log(share / (1 - share))
            + np.bincount(items, _evidence(accuracy, yes, 1 - yes), size)
            + _evidence(usual, unnamed[1], unnamed[0])
        )
        belief = (belief + _chance(log_odds)) / 2
    worth = _worth((hits + _STRENGTH * usual) / (seen + _STRENGTH))
    return Weighing(log_odds, dict(zip(ratings.names, worth.tolist(), strict=True)), float(_worth(usual)[0]))


def _evidence(accuracy: Floats, ones: Floats | float, zeros: Floats | float) -> Floats:
    on_no, on_yes = accuracy
    return np.asarray(ones * np.log(on_yes / (1 - on_no)) + zeros * np.log((1 - on_yes) / on_no))


def _worth(accuracy: Floats) -> Floats:
    """The mean step of the log odds towards the truth."""
    gap = accuracy.sum(axis=0) - 1
    return _evidence(accuracy, gap / 2, -gap / 2)
