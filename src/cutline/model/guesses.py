"""Decisions from posterior chances: an item's likeliest side, and a list with a wanted precision."""

from __future__ import annotations

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief, finite_number
from cutline.model.population import Posterior
from cutline.question import Question
from cutline.scales.evidence import Evidence

# A mean exactly on the line counts as above it, and keeps that side unless another is this much likelier.
# Without a margin, 5 passes of 10 would be called above or below by tiny changes in the fitted prior.
_TOSS_UP = 0.1


def likeliest_side(question: Question, evidence: Evidence, posterior: Posterior) -> Ints:
    """The side most likely to be right. In a tie, the side of the item's own mean stands."""
    by_mean, right = question.side_by_mean(evidence), posterior.right
    margin = np.where(question.is_on_edge(evidence), _TOSS_UP, 1e-9)
    as_good = right[np.arange(len(by_mean)), by_mean] >= right.max(axis=1) - margin
    return np.where(as_good & (evidence.n > 0), by_mean, right.argmax(axis=1))


def checked_precision(precision: object) -> float:
    share = finite_number("precision", precision)
    if not 0 < share < 1:
        raise CutlineError(f"precision must be over 0 and under 1, such as 0.95, not {brief(precision)}.")
    return share


def surest(chances: Floats, precision: float, second_opinion: Floats | None = None) -> Ints:
    """The longest list of positions, surest first, whose mean chance reaches the precision.

    This is Bayesian control of the false discovery rate (Newton and others 2004). It skips an item with a
    very low chance, even where the list could absorb it, and one whose chance is NaN. The list must reach the
    precision by the chances of a `second_opinion` too.
    """
    candidates = np.flatnonzero(chances > min(1 - precision, precision / 2))
    order = candidates[np.argsort(-chances[candidates], kind="stable")]
    surplus = np.cumsum(chances[order] - precision)
    if second_opinion is not None:
        surplus = np.minimum(surplus, np.cumsum(second_opinion[order] - precision))
    return order[: np.flatnonzero(surplus >= 0).max(initial=-1) + 1]
