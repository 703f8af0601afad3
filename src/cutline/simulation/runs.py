"""A block of simulated runs: the unit of work that a worker gets."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutline.evidence import Evidence
from cutline.policies.auto import Auto
from cutline.policies.base import Problem
from cutline.policies.catalogue import Policy, bind
from cutline.question import Ints, Question
from cutline.simulation.compiling import compilable_formula
from cutline.simulation.learning import learn_in_rounds, learn_singly
from cutline.simulation.plain import Run, advance
from cutline.simulation.values import Source


@dataclass(frozen=True)
class Experiment:
    """`budgets` ascend. With `rounds`, each budget is spent in that many equal batches."""

    source: Source
    question: Question
    policy: Policy
    budgets: tuple[int, ...]
    seed: int
    rounds: int | None = None

    @property
    def origin(self) -> float:
        origin = self.question.scale.origin
        return self.question.edges[0] if origin is None else origin

    def problem(self, budget: int) -> Problem:
        return Problem(self.question, len(self.source.means), budget, self.source.means)


class Block(NamedTuple):
    """`errors` has shape (runs, budgets). `pulls`, of shape (budgets, K), is summed over the runs."""

    errors: Ints
    pulls: Ints


def run_block(experiment: Experiment, runs: range) -> Block:
    if isinstance(experiment.policy, Auto):
        return _learning_block(experiment, runs)
    source, question, budgets = experiment.source, experiment.question, experiment.budgets
    items = len(source.means)
    block = Block(np.zeros((len(runs), len(budgets)), np.int64), np.zeros((len(budgets), items), np.int64))
    rules = [bind(experiment.policy, experiment.problem(budget), experiment.origin) for budget in budgets]
    # An anytime policy passes through the smaller budgets on its way to the largest.
    anytime = experiment.rounds is None and rules.count(rules[0]) == len(rules)
    with compilable_formula(experiment.policy) as formula:
        if formula is not experiment.policy:
            rules = [rule._replace(formula=formula) for rule in rules]
        for row, number in enumerate(runs):
            for column, (budget, rule) in enumerate(zip(budgets, rules, strict=True)):
                if column == 0 or not anytime:
                    run = Run.start(experiment.seed, number, items, experiment.origin)
                for pulls in batch_sizes(budget - int(run.n.sum()), experiment.rounds or 1):
                    advance(rule, source, run, pulls, experiment.rounds is not None)
                sides = Evidence(run.n, run.total, run.squares, run.origin).side_by_mean(question)
                block.errors[row, column] = question.is_wrong(sides, source.means).sum()
                block.pulls[column] += run.n
    return block


def _learning_block(experiment: Experiment, runs: range) -> Block:
    source, question, budgets = experiment.source, experiment.question, experiment.budgets
    items = len(source.means)
    block = Block(np.zeros((len(runs), len(budgets)), np.int64), np.zeros((len(budgets), items), np.int64))
    plans = experiment.rounds and [batch_sizes(budget, experiment.rounds) for budget in budgets]
    for row, number in enumerate(runs):
        start = functools.partial(Run.start, experiment.seed, number, items, experiment.origin)
        if plans:
            ends = (learn_in_rounds(question, source, start(), batches) for batches in plans)
        else:
            ends = learn_singly(question, source, start(), budgets)
        for column, (sides, pulls) in enumerate(ends):
            block.errors[row, column] = question.is_wrong(sides, source.means).sum()
            block.pulls[column] += pulls
    return block


def batch_sizes(budget: int, rounds: int) -> list[int]:
    rounds = max(min(rounds, budget), 1)
    return [budget * (k + 1) // rounds - budget * k // rounds for k in range(rounds)]
