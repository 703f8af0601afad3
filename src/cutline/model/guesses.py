"""Best guesses, each a function of posteriors."""

from __future__ import annotations

import numpy as np

from cutline.model.population import Posterior
from cutline.question import Floats, Ints, Question
from cutline.values.evidence import Evidence

# How much likelier another side must be to overrule a mean that is exactly on the line.
_TOSS_UP = 0.1


def likeliest_side(question: Question, evidence: Evidence, posterior: Posterior) -> Ints:
    """The side most likely to be right. In a tie, the side of the item's own mean stands."""
    by_mean, right = evidence.side_by_mean(question), posterior.right
    margin = np.where(evidence.is_on_edge(question), _TOSS_UP, 1e-9)
    as_good = right[np.arange(len(by_mean)), by_mean] >= right.max(axis=1) - margin
    return np.where(as_good & (evidence.n > 0), by_mean, right.argmax(axis=1))


def surest(chances: Floats, precision: float) -> Ints:
    """The most positions whose mean chance reaches the precision, surest first. NaN is never among them.

    Nor is an item that is itself that surely wrong, though the others' surplus might cover it.
    """
    candidates = np.flatnonzero(chances > min(1 - precision, precision / 2))
    order = candidates[np.argsort(-chances[candidates], kind="stable")]
    return order[: np.count_nonzero(np.cumsum(chances[order] - precision) >= 0)]
