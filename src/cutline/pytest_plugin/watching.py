"""Watching for tests whose pass rate has changed, which the study's policy takes to be fixed.

The start of each recent night is a possible change point. `model.moves` gives the posterior odds of a
change there, from the test's runs before it and since.
"""

from __future__ import annotations

from itertools import islice

import numpy as np

from cutline.model.belief import Belief
from cutline.model.moves import moves
from cutline.model.population import fit_population
from cutline.pytest_plugin.messages import Change, Count
from cutline.question import Question
from cutline.scales.evidence import Evidence

# The prior chance of a change in one night: about once a year, but once in ten nights for a flaky test to
# get better, since someone may be mending it.
_HAZARD, _HAZARD_OF_REPAIR = 0.003, 0.1


def changes(question: Question, marks: list[list[Count]], counts: list[Count]) -> list[Change]:
    """For each test, `marks` has its count as each recent night began, and `counts` its count now."""
    before = np.array([mark for own in marks for mark in own])
    since = np.repeat(counts, list(map(len, marks)), axis=0) - before
    old, new = (Evidence(n, 1.0 * (n - failed), 1.0 * (n - failed)) for n, failed in (before.T, since.T))
    prior = fit_population(question, old.take(np.arange(0)))
    moved = moves(Belief((prior,)), np.zeros(len(old), np.int64), old, prior, new, _HAZARD)
    was_flaky, is_flaky = old.mean < question.edges[0], new.mean < question.edges[0]
    boost = np.where(was_flaky & ~is_flaky, _HAZARD_OF_REPAIR / _HAZARD, 1)
    kept = np.maximum(1 - moved.lower - moved.higher, 1e-12)
    odds = (moved.lower + boost * moved.higher) / kept
    crossing = (moved.lower_side + boost * moved.higher_side) / kept
    # A new rate has the prior of one failure in four runs.
    rates = np.where(was_flaky, 1 - old.mean, (since[:, 1] + 1) / (since[:, 0] + 4))
    rows, found = zip(odds.tolist(), crossing.tolist(), rates.tolist(), strict=True), []
    for own in marks:
        odds_at, crossing_at, rate_at = zip(*islice(rows, len(own)), strict=True)
        best, rate = odds_at.index(max(odds_at)), rate_at[crossing_at.index(max(crossing_at))]
        found.append(Change(own[best], odds_at[best], sum(crossing_at) / (1 + sum(odds_at)), rate))
    return found
