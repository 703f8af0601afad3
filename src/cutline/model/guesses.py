"""Best guesses, each a function of posteriors."""

from __future__ import annotations

import numpy as np

from cutline.evidence import Evidence
from cutline.model.population import Posterior
from cutline.question import Floats, Ints, Question

_TOSS_UP = 0.1


def likeliest_side(question: Question, evidence: Evidence, posterior: Posterior) -> Ints:
    """The side most likely to be right. In a tie, the side of the item's own mean stands."""
    by_mean, right = evidence.side_by_mean(question), posterior.right
    as_good = right[np.arange(len(by_mean)), by_mean] >= right.max(axis=1) - _tie_margin(question, evidence)
    return np.where(as_good & (evidence.n > 0), by_mean, right.argmax(axis=1))


def _tie_margin(question: Question, evidence: Evidence) -> Floats:
    """How much likelier another side must be to overrule the mean's.

    A smooth prior can't see that a judge who always says 4 has a mean of exactly 4.
    """
    on_edge = np.isclose(evidence.mean[:, None], question.edges, rtol=1e-12, atol=0).any(axis=1)
    unanimous = (evidence.n > 1) & (evidence.scatter == 0)
    return np.where(on_edge, np.where(unanimous, 1.0, _TOSS_UP), 1e-9)
