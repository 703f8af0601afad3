"""Runs of `auto`: the compiled loop, stopped for a new fit wherever a live study would make one."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import TypeAlias

import numpy as np

from cutline.evidence import Evidence, distinct
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.model.guesses import choose_sides
from cutline.model.population import fit_population
from cutline.policies.auto.learning import learn, next_due, one_at_a_time
from cutline.question import Ints, Question
from cutline.simulation.plain import Run, advance
from cutline.simulation.values import Source

# Each item's side, and how often it was measured.
End: TypeAlias = tuple[Ints, Ints]


def learn_singly(question: Question, source: Source, run: Run, budgets: Sequence[int]) -> Generator[End]:
    """Measure one at a time, and give the sides at each of the ascending budgets."""
    evidence, spent, due = _evidence(run), 0, 0
    for budget in budgets:
        while spent < budget:
            if spent == due:
                table, due = one_at_a_time(fit_population(question, evidence), run.origin), next_due(evidence)
            advance(table, source, run, min(due, budget) - spent, False)
            spent = min(due, budget)
        yield _sides(question, evidence), evidence.n


def learn_in_rounds(question: Question, source: Source, run: Run, batches: Sequence[int]) -> End:
    """Send out each batch before any of its values is seen, and give the sides at the end."""
    evidence, budget, spent, fit = _evidence(run), sum(batches), 0, None
    for batch in batches:
        if fit is None or fit.is_stale(spent, batch, budget - spent, budget):
            fit = learn(question, evidence, batch, budget - spent, budget)
            table = fit.table(run.origin)
        advance(table, source, run, batch, True)
        spent += batch
    return _sides(question, evidence), evidence.n


def _evidence(run: Run) -> Evidence:
    """A view that follows the one run in `run`."""
    return Evidence(run.n[0], run.total[0], run.squares[0], run.origin)


def _sides(question: Question, evidence: Evidence) -> Ints:
    firsts, groups = distinct(evidence.n, evidence.total, evidence.squares)
    states = evidence.take(firsts)
    posterior = fit_population(question, evidence).posterior(states.take(np.flatnonzero(states.n)))
    return choose_sides(question, states, Bounds(question, Guarantee(), states, 0), posterior)[groups]
