"""The side that each item is given: what its interval proves, or else the best guess."""

from __future__ import annotations

import numpy as np

from cutline.evidence import Evidence
from cutline.guarantees.intervals import Bounds
from cutline.model.population import Posterior
from cutline.question import NO_SIDE, Floats, Ints, Question

_TOSS_UP = 0.1


def choose_sides(question: Question, evidence: Evidence, bounds: Bounds, posterior: Posterior | None) -> Ints:
    """`posterior` covers the measured items. Without it the guess is the side of the mean."""
    side, measured = evidence.side_by_mean(question), np.flatnonzero(evidence.n)
    if posterior is not None:
        guess = posterior.best_side(side[measured], _benefit_of_doubt(question, evidence)[measured])
        if question.is_band:
            # An interval can rule one side out without choosing between the others.
            (low, high), cuts = bounds.interval, np.array([-np.inf, *question.edges, np.inf])
            possible = (low[measured] < cuts[guess + 1]) & (high[measured] > cuts[guess])
            guess = np.where(possible, guess, guess + np.sign(side[measured] - guess))
        side[measured] = guess
    return np.where(bounds.proof.side == NO_SIDE, side, bounds.proof.side)


def _benefit_of_doubt(question: Question, evidence: Evidence) -> Floats:
    """How much likelier another side must be to overrule the mean's.

    A smooth prior can't see that a judge who always says 4 has a mean of exactly 4.
    """
    on_edge = np.isclose(evidence.mean[:, None], question.edges, rtol=1e-12, atol=0).any(axis=1)
    unanimous = (evidence.n > 1) & (evidence.scatter == 0)
    return np.where(on_edge, np.where(unanimous, 1.0, _TOSS_UP), 1e-9)
