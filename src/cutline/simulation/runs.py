"""A block of simulated runs: the unit of work that a worker gets."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cutline.evidence import Evidence
from cutline.policies.auto import Auto
from cutline.policies.base import Formula, Problem
from cutline.policies.catalogue import Policy, bind
from cutline.policies.custom import Custom
from cutline.question import Ints, Question
from cutline.simulation.compiling import c_function, compilable_formula
from cutline.simulation.corridors import Corridors
from cutline.simulation.learning import learn_in_rounds, learn_singly
from cutline.simulation.levels import advance_by_level
from cutline.simulation.plain import Run, advance
from cutline.simulation.values import Source

_CELLS_AT_ONCE = 1 << 17
# Some runs and a budget's column; each item's side in each of those runs, and its pulls in all of them.
_End: TypeAlias = tuple[range, int, Ints, Ints]


@dataclass(frozen=True)
class Experiment:
    """`budgets` ascend. With `rounds`, each budget is spent in that many equal batches.

    Turning `by_level` off changes only the speed.
    """

    source: Source
    question: Question
    policy: Policy
    budgets: tuple[int, ...]
    seed: int
    rounds: int | None = None
    by_level: bool = True

    @property
    def origin(self) -> float:
        origin = self.question.scale.origin
        return self.question.edges[0] if origin is None else origin

    @functools.cached_property
    def compiled_function(self) -> Any:
        """A user's function is compiled once for all blocks, and afresh in the next experiment."""
        return c_function(self.policy) if isinstance(self.policy, Custom) else None

    def problem(self, budget: int) -> Problem:
        return Problem(self.question, len(self.source.means), budget, self.source.means)


class Block(NamedTuple):
    """`errors` has shape (runs, budgets). `pulls`, of shape (budgets, K), is summed over the runs."""

    errors: Ints
    pulls: Ints


def run_block(experiment: Experiment, runs: range) -> Block:
    items, budgets = len(experiment.source.means), len(experiment.budgets)
    block = Block(np.zeros((len(runs), budgets), np.int64), np.zeros((budgets, items), np.int64))
    policy = experiment.policy
    ends = _learning_ends(experiment, runs) if isinstance(policy, Auto) else _ends(experiment, policy, runs)
    for some, column, sides, pulls in ends:
        rows = slice(some.start - runs.start, some.stop - runs.start)
        block.errors[rows, column] = experiment.question.is_wrong(sides, experiment.source.means).sum(axis=-1)
        block.pulls[column] += pulls
    return block


def _ends(experiment: Experiment, policy: Formula, runs: range) -> Iterator[_End]:
    source, question, origin = experiment.source, experiment.question, experiment.origin
    items, together = len(source.means), experiment.rounds is not None
    rules = [bind(policy, experiment.problem(budget), origin) for budget in experiment.budgets]
    # An anytime policy passes through the smaller budgets on its way to the largest.
    anytime = not together and rules.count(rules[0]) == len(rules)
    by_level = experiment.by_level and not together and not isinstance(policy, Custom)
    at_once = max(_CELLS_AT_ONCE // items, 1)
    with compilable_formula(policy, experiment.compiled_function) as formula:
        if formula is not policy:
            rules = [rule._replace(formula=formula) for rule in rules]
        for first in range(0, len(runs), at_once):
            some = runs[first : first + at_once]
            for column, (budget, rule) in enumerate(zip(experiment.budgets, rules, strict=True)):
                if column == 0 or not anytime:
                    run, spent = Run.start(experiment.seed, some, items, origin), 0
                    cache = Corridors.empty(policy, question, origin) if by_level else None
                for pulls in batch_sizes(budget - spent, experiment.rounds or 1):
                    if cache is not None:
                        advance_by_level(rule, source, run, pulls, cache)
                    else:
                        advance(rule, source, run, pulls, together)
                spent = budget
                sides = Evidence(run.n, run.total, run.squares, origin).side_by_mean(question)
                yield some, column, sides, run.n.sum(axis=0)


def _learning_ends(experiment: Experiment, runs: range) -> Iterator[_End]:
    source, question, budgets = experiment.source, experiment.question, experiment.budgets
    plans = experiment.rounds and [batch_sizes(budget, experiment.rounds) for budget in budgets]
    for number in runs:
        one = range(number, number + 1)
        start = functools.partial(Run.start, experiment.seed, one, len(source.means), experiment.origin)
        if plans:
            ends = (learn_in_rounds(question, source, start(), batches) for batches in plans)
        else:
            ends = learn_singly(question, source, start(), budgets)
        for column, (sides, pulls) in enumerate(ends):
            yield one, column, sides, pulls


def batch_sizes(budget: int, rounds: int) -> list[int]:
    rounds = max(min(rounds, budget), 1)
    return [budget * (k + 1) // rounds - budget * k // rounds for k in range(rounds)]
