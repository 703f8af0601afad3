"""The search for the culprit: the test that makes another fail, or that another needs.

A test has an *effect* if the suspect's outcomes after it differ from its outcomes alone. The search bisects
the tests that ran before the suspect, with a fresh process for each step. A test that undoes the effect
can't mislead it, since it tries the later half first.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from cutline.pytest_plugin.trials import Step

# The greatest p-value at which a culprit is named, and how many processes may share it.
_LEVEL, _LOOKS = 0.001, 4
# The runs with and without the culprit in one process. If it always has its effect, p is under 1 in 100,000.
_PAIRS = 8
# The suspect's runs after the candidates. They miss an effect that comes every other time in 3% of steps.
_REPEATS = 5
# Processes for one search, as long as at least two remain for a confirmation that needs whole processes.
_PROCESSES, _LEAST_TO_CONFIRM = 13, 2
_MOST_CULPRITS = 3


def p_value(effects: int, runs: int, runs_without: int) -> float:
    """Fisher's exact test, where all the effects fell among `runs`, and none among `runs_without`."""
    return math.comb(runs, effects) / math.comb(runs + runs_without, effects)


@dataclass
class Search:
    """Its state, which is stored as JSON so that the next hunt can go on from any step.

    Attributes:
        alone: the suspect's outcomes when it is repeated alone.
        candidates: in the order in which they ran. The next culprit is among `candidates[start:end]`.
        effort: 0 looks for one culprit that always has its effect. Higher ones repeat the candidates, and
            look for several that act together.
        confirmed: whether `culprits` is the answer.
    """

    alone: str
    candidates: list[str] = field(default_factory=list)
    start: int = 0
    end: int = 0
    effort: int = 0
    culprits: list[str] = field(default_factory=list)
    confirmed: bool = False


class Searcher:
    """`trial` runs steps in a fresh process, and returns the outcomes of the suspect, `test`."""

    def __init__(self, test: str, search: Search, trial: Callable[[list[Step]], str]) -> None:
        self._test, self._search, self._trial = test, search, trial
        self._is_constant = len(set(search.alone)) == 1
        self._processes = 0

    def has_effect(self, others: list[str]) -> bool:
        alone, effort = self._search.alone, self._search.effort
        # Repeats show an effect that comes only at times, but only if the suspect doesn't affect itself.
        times, rounds = (_REPEATS << effort, 1 + 2 * effort) if self._is_constant else (1, 1)
        self._processes += 1
        return bool(self._trial([*map(Step, others), Step(self._test, times)] * rounds).strip(alone[0]))

    def find(self) -> bool:
        """Bisect until culprits are confirmed, or none can be."""
        search = self._search
        while search.start < search.end:
            while search.end - search.start > 1:
                middle = (search.start + search.end) // 2
                # Where several tests may act together, the later ones can't be left out.
                later = search.candidates[middle : None if search.effort else search.end]
                if self.has_effect(search.culprits + later):
                    search.start = middle
                else:
                    search.end = middle
            culprits = [*search.culprits, search.candidates[search.start]]
            if self.has_effect(culprits):
                search.confirmed = self._is_beyond_chance(culprits)
                search.culprits, search.candidates, search.start, search.end = culprits, [], 0, 0
            elif search.effort and len(culprits) < _MOST_CULPRITS:
                search.culprits, search.start, search.end = culprits, search.end, len(search.candidates)
            else:
                break
        return search.confirmed

    def _is_beyond_chance(self, culprits: list[str]) -> bool:
        """First in one process, before and after the culprits, where nothing else can differ."""
        alone, effects, runs = self._search.alone, 0, 0
        steps = [Step(self._test, _PAIRS), *map(Step, [*culprits, self._test] * _PAIRS)]
        for _ in range(_LOOKS * self._is_constant):
            self._processes += 1
            outcomes = self._trial(steps)
            before, after = outcomes[:_PAIRS], outcomes[_PAIRS:]
            if before.strip(alone[0]):
                # It differed from the start: by chance, or throughout because the culprits were imported.
                if alone[0] in outcomes:
                    return False
                break
            effects, runs = effects + len(after) - after.count(alone[0]), runs + len(after)
            if p_value(effects, runs, runs + len(alone)) < _LEVEL / _LOOKS:
                return True
            if not effects:
                break
        # The effect needs a new process, as when the first test to fill a cache decides what it holds.
        count = max(_PROCESSES - self._processes, _LEAST_TO_CONFIRM)
        return all(self.has_effect(culprits * (turn % 2)) == turn % 2 for turn in range(count))
