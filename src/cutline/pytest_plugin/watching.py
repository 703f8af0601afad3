"""The runs that the study's policy would not ask for, since it takes a test's rate to be fixed."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

from cutline.pytest_plugin.nights import Night
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.tally import Tally

# While a test's failures follow a rule, it is run up to this many, to tell it from one that is flaky.
FAILURES_TO_CONFIRM = 7
# The least and the most of a round that goes to looking for change, where every test has a past.
_LEAST_SHARE, _MOST_SHARE = 0.6, 0.95
# A chance of change that is looked into even where few tests have a past.
_SUSPICIOUS = 0.05


def runs_to_clear(threshold: float) -> int:
    """A test that fails twice as often as the line allows passes so many in a row one time in 40."""
    return math.ceil(math.log(1 / 40, threshold**2))


def awaits_clearing(options: Options, night: Night, id_: str) -> bool:
    return night.past[id_].flaky or (options.quarantine is not None and options.quarantine.may_clear(id_))


class _Question(NamedTuple):
    """After j more runs that hold no surprise, the next is worth chance · pace · exp(−pace · j)."""

    test: Tally
    chance: float
    pace: float
    most: float = math.inf


def watch(
    options: Options, night: Night, costs: dict[str, float], tests: list[Tally], size: float
) -> list[str]:
    """A test's id for each run, the most worthwhile first, that together cost a part of `size`."""
    questions, share = list(_open_questions(options, night, tests)), 0.0
    if old := [test for test in tests if night.past[test.id].marks]:
        ids = [test.id for test in old]
        outlook = night.model.outlook(
            [night.past[id_].marks for id_ in ids], [night.counts[id_] for id_ in ids]
        )
        questions += map(_Question, old, outlook.crossed.tolist(), outlook.pace.tolist())
        share = outlook.crossed.sum() / (outlook.crossed.sum() + outlook.doubt.sum() + 1e-300)
        share = min(max(share, _LEAST_SHARE), _MOST_SHARE) * len(old) / len(tests)
    heap = [
        (-math.log(max(each.chance * each.pace, 1e-300) / costs[each.test.id]), number, 0)
        for number, each in enumerate(questions)
    ]
    heapq.heapify(heap)
    chosen, spent = [], 0.0
    while heap:
        index, number, runs = heapq.heappop(heap)
        question = questions[number]
        room = size * (max(share, _LEAST_SHARE) if question.chance >= _SUSPICIOUS else share) - spent
        # A test that is longer than a round can still have its turn.
        if runs < question.most and room >= min(costs[question.test.id], size) / 2:
            chosen.append(question.test.id)
            spent += costs[question.test.id]
            heapq.heappush(heap, (index + question.pace, number, runs + 1))
    return chosen


def _open_questions(options: Options, night: Night, tests: list[Tally]) -> Iterator[_Question]:
    enough = runs_to_clear(options.threshold)
    for test in tests:
        if (test.fails_when_repeated or test.spoils_its_fixture) and test.failed < FAILURES_TO_CONFIRM:
            yield _Question(test, 0.5, 0.25, min(FAILURES_TO_CONFIRM + 1 - test.failed, 2 * test.runs))
        elif not night.counts[test.id].failed and (
            test.id in night.changed or awaits_clearing(options, night, test.id)
        ):
            yield _Question(test, 0.5, 1 / enough, enough - night.clean_runs(test.id))
