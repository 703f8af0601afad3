"""Confirming, in fresh processes, why a test failed: by chance, always, or because of another test.

A suspect is first repeated alone. If that shows chance it is flaky, and if it fails both alone and in plain
pytest's order it is broken. Otherwise what ran before it matters, and `search` looks for the culprit.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Literal, TypeAlias

from cutline.pytest_plugin.nights import Night
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.rounds import Rounds
from cutline.pytest_plugin.search import Search, Searcher, p_value
from cutline.pytest_plugin.tally import Suite, Tally
from cutline.pytest_plugin.trials import FAIL, PASS, Step, Trial, Trials, shows_chance

Cause: TypeAlias = Literal["chance", "broken", "order"]

# So many equal outcomes in a row are taken for a rule. A flaky test shows the same rule in two processes
# one time in 1,000 at most.
_STREAK = 12
# A suspect is repeated alone until a failure would have come with this chance.
_POWER = 0.99
# Suspects that share a process, and the efforts of a search.
_BATCH, _EFFORTS = 100, 3
# Repeating slow suspects would leave no time to find others. So beyond the quickest few, a timed hunt takes
# on only as many as fit in this share of its time. The rest wait for the next hunt.
_QUICKEST, _SHARE_OF_TIME = 3, 0.04
# Processes with one run each, for flakiness that is fixed as a process starts, as by its hash seed.
_SINGLE_RUNS = 8


class _Postponed(Exception):
    """A trial doesn't fit in what is left of the hunt, or could not run its test."""


class Suspects:
    """`open` has the tests that await confirmation, `causes` what was found, and `problems` why not."""

    def __init__(
        self,
        options: Options,
        suite: Suite,
        night: Night,
        rounds: Rounds,
        trials: Trials,
        seconds_left: Callable[[], float],
    ) -> None:
        self._options, self._suite, self._night, self._rounds = options, suite, night, rounds
        self._trials, self._seconds_left = trials, seconds_left
        self.open: set[str] = set()
        self.causes: dict[str, Cause] = {}
        self.problems: dict[str, str] = {}
        self._postponed: set[str] = set()
        self._taken_on: dict[str, float] = {}
        self._looked_at: set[str] = set()
        self._unfinished = {id_ for id_, past in night.past.items() if past.search and past.search.end}
        self._plain_run: Trial | None = None

    @property
    def has_unfinished_search(self) -> bool:
        return not self._unfinished.isdisjoint(self.open)

    def review(self, test: Tally) -> None:
        """After a run of this test."""
        if test.id not in self.causes and test.id not in self._postponed and self._is_suspect(test):
            self.open.add(test.id)
        else:
            self.open.discard(test.id)

    def _is_suspect(self, test: Tally) -> bool:
        past = self._night.past[test.id]
        if not test.runs or test.left_out:
            return False
        if past.search or not test.passed:
            return True
        # A failed first run may be what plain pytest would show every time.
        is_telling = test.first_failed and test.id not in self._looked_at
        return not past.confirmed and (is_telling or self._failure_rate(test) > 1 - self._options.threshold)

    def _failure_rate(self, test: Tally) -> float:
        runs, failed = self._night.counts[test.id]
        return test.failed / test.runs if test.id in self._night.changed else failed / max(runs, 1)

    def _chosen(self) -> list[Tally]:
        """The open suspects that this hunt takes on: unlisted ones first, and then the quickest."""
        tests = [self._suite[id_] for id_ in self.open]
        tests.sort(
            key=lambda test: (self._options.is_listed(test.id), self._expected_seconds(test), test.place)
        )
        chosen, seconds = list[Tally](), sum(self._taken_on.values())
        for test in tests:
            seconds += self._expected_seconds(test)
            is_quick = len(self._taken_on) + len(chosen) < _QUICKEST or self._night.past[test.id].search
            if is_quick or seconds <= _SHARE_OF_TIME * (self._options.seconds or math.inf):
                chosen.append(test)
            else:
                seconds -= self._expected_seconds(test)
        return chosen

    def expected_cost(self) -> tuple[float, float]:
        """The runs and seconds to confirm the open suspects, if they turn out flaky or broken."""
        tests = self._chosen()
        starts = 2 * math.ceil(len(tests) / _BATCH) + 1
        seconds = starts * self._trials.seconds_to_start + sum(map(self._expected_seconds, tests))
        return sum(map(self._expected_runs, tests)), seconds

    def _expected_runs(self, test: Tally) -> float:
        return 2 * (3 + min(1 / max(self._failure_rate(test), 1e-9), self._passes_wanted(test, 0)))

    def _expected_seconds(self, test: Tally) -> float:
        return self._expected_runs(test) * (self._rounds.seconds(test) or 0.0)

    def confirm(self) -> None:
        """Settle the open suspects, for as long as the hunt's budget and time last."""
        tests, self._plain_run = self._chosen(), None
        self._taken_on |= {test.id: self._expected_seconds(test) for test in tests}
        new = [test for test in tests if not self._night.past[test.id].search]
        # Two suspects take two processes either way.
        for start in range(0, len(new) if len(new) > 2 else 0, _BATCH):
            with contextlib.suppress(_Postponed):
                self._confirm_together(new[start : start + _BATCH])
        for test in tests:
            with contextlib.suppress(_Postponed):
                self._confirm(test)
        self._postponed.update(id_ for id_ in self.open if self._is_suspect(self._suite[id_]))
        self.open.clear()

    def _confirm_together(self, tests: list[Tally]) -> None:
        """Repeat suspects in turn, forward and then backward: none comes after another in both orders."""
        by_chance: tuple[set[str], set[str]] = set(), set()
        for turn in range(2 * _EFFORTS):
            shown = by_chance[turn % 2]
            left = [test for test in tests if test.id not in shown and test.id not in self.causes]
            left = list(filter(self._is_suspect, left))[:: -1 if turn % 2 else 1]
            if len(left) < (1 if turn < 2 else 3):
                continue
            trial = self._run([self._step(test, turn // 2) for test in left], new_hash_seed=turn > 0)
            shown.update(test.id for test in left if shows_chance(trial.outcomes(test.id)))
            self.causes |= dict.fromkeys(by_chance[0] & by_chance[1], "chance")
            for test in left if turn else ():
                if trial.outcomes(test.id) and not test.passed and self._fails_plainly(test):
                    self.causes[test.id] = "broken"
            # One that kept to one outcome, though it failed often in the hunt, needs a process of its own.
            tests = [
                test
                for test in tests
                if any(test.id in each for each in by_chance) or not (test.passed and self._fails_often(test))
            ]

    def _fails_often(self, test: Tally) -> bool:
        return self._failure_rate(test) > 2 * (1 - self._options.threshold)

    def _confirm(self, test: Tally) -> None:
        past = self._night.past[test.id]
        for effort in range(past.search.effort if past.search else 0, _EFFORTS):
            if test.id in self.causes or not self._is_suspect(test):
                return
            cause = self._cause(test, effort)
            self._looked_at.add(test.id)
            if cause != "order":
                past.search = None
            if cause:
                self.causes[test.id] = cause
                test.set_aside = cause == "order"
            elif not test.failed:
                return

    def _cause(self, test: Tally, effort: int) -> Cause | None:
        past = self._night.past[test.id]
        if past.search and not past.search.confirmed:
            return "order" if self._searcher(test, past.search).find() else None
        passed, failed = test.passed, test.failed
        alone, again = self._alone(test, effort)
        is_mixed = len(set(alone)) > 1
        if (
            shows_chance(alone)
            or shows_chance(again)
            or (is_mixed and len(set(again)) > 1 and again != alone)
        ):
            return "chance"
        if again[0] != alone[0] or (is_mixed and again != alone):
            return None
        if is_mixed and alone[0] == PASS:
            past.search = Search(alone, culprits=[test.id], confirmed=True)
            return "order"
        if past.search and self._still_holds(test, past.search, alone):
            return "order"
        past.search = None
        if alone[0] == FAIL and (is_mixed or not passed):
            if self._fails_plainly(test):
                return "broken"
            return self._search(test, Search(alone, self._suite.before(test), effort=effort), is_sure=True)
        candidates = test.ran_before("failed" if alone[0] == PASS else "passed")
        if candidates is None:
            return None
        is_sure = p_value(failed if alone[0] == PASS else passed, passed + failed, len(alone)) < 0.01
        if effort == 1 and is_sure and self._differs_by_process(test):
            return "chance"
        if not (is_sure or self._is_suspect(test)):
            return None
        return self._search(test, Search(alone, candidates, effort=effort), is_sure=is_sure)

    def _alone(self, test: Tally, effort: int) -> tuple[str, str]:
        """Its outcomes alone, and those in a second process if the first leave a doubt."""
        step = self._step(test, effort)
        alone = self._outcomes_alone(test, step)
        if shows_chance(alone) or (len(set(alone)) == 1 and test.passed):
            return alone, alone
        return alone, self._outcomes_alone(test, step, new_hash_seed=True)

    def _outcomes_alone(self, test: Tally, step: Step, *, new_hash_seed: bool = False) -> str:
        trial = self._run([step], new_hash_seed=new_hash_seed)
        outcomes = trial.outcomes(test.id)
        was_cut = not self._rounds.runs_left or self._seconds_left() <= 0
        if not outcomes or (was_cut and not step.is_done(outcomes)):
            raise _Postponed
        return outcomes

    def _step(self, test: Tally, effort: int) -> Step:
        """Shared fixtures are rebuilt at first, since they may be flaky, and then kept, to be spoiled."""
        passes, failures = self._passes_wanted(test, effort), _STREAK << effort
        # Where it has never passed, the hunt's failures count toward the streak.
        at_once = failures if test.passed else max((_STREAK - test.failed) // 2, 2)
        until = f"{PASS * passes}|{FAIL * failures}|^{FAIL * at_once}"
        return Step(test.id, passes + failures, passes // 2, until)

    def _passes_wanted(self, test: Tally, effort: int) -> int:
        rate = min(self._failure_rate(test), 0.5)
        runs = math.ceil(math.log(1 - _POWER, 1 - rate)) if rate > 1 - self._options.threshold else 0
        return max(runs, _STREAK << effort)

    def _differs_by_process(self, test: Tally) -> bool:
        outcomes = ""
        while len(outcomes) < _SINGLE_RUNS and not shows_chance(outcomes):
            outcomes += self._outcomes_alone(test, Step(test.id, until="."), new_hash_seed=True)
        return shows_chance(outcomes)

    def _fails_plainly(self, test: Tally) -> bool:
        """Whether a test that fails alone also fails in the order of plain pytest."""
        earlier = self._suite.before(test)
        if not earlier or (test.first_failed and test.ran_before("failed") == earlier):
            return True
        if self._plain_run is None:
            last = max(self._suite[id_].place for id_ in self.open)
            self._plain_run = self._run_whole(list(map(Step, self._suite))[: last + 1])
        if not (outcome := self._plain_run.outcomes(test.id)):
            raise _Postponed
        return outcome == FAIL

    def _still_holds(self, test: Tally, search: Search, alone: str) -> bool:
        """Whether the culprits that an earlier hunt named still have their effect."""
        others = [id_ for id_ in search.culprits if id_ != test.id]
        if not (others and alone[0] == search.alone[0]):
            return False
        return self._searcher(test, search).has_effect(others)

    def _search(self, test: Tally, search: Search, *, is_sure: bool) -> Cause | None:
        """Unless the hunt `is_sure` that the candidates have an effect, one trial checks that first."""
        if search.effort:
            # Importing a test's file can have an effect, even if the test hadn't run yet.
            known = {test.id, *search.candidates}
            search.candidates = [id_ for id_ in self._suite if id_ not in known] + search.candidates
        searcher, search.end = self._searcher(test, search), len(search.candidates)
        past = self._night.past[test.id]
        if not search.end:
            return None
        if search.effort or not is_sure:
            # If even that trial doesn't fit, the next hunt goes on without it.
            past.search = search if self._fails_often(test) else None
            if not searcher.has_effect(search.candidates):
                return None
        past.search = search
        return "order" if searcher.find() else None

    def _searcher(self, test: Tally, search: Search) -> Searcher:
        return Searcher(test.id, search, functools.partial(self._outcomes_among_others, test))

    def _outcomes_among_others(self, test: Tally, steps: list[Step]) -> str:
        if not (outcomes := self._run_whole(steps).outcomes(test.id)):
            raise _Postponed
        return outcomes

    def _run_whole(self, steps: list[Step]) -> Trial:
        """A trial that is of use only if it ends. Its runs are not evidence on any pass rate."""
        seconds = sum(step.times * self._seconds_of(step.test) for step in steps)
        if sum(step.times for step in steps) > self._rounds.runs_left or not self._has_time(seconds):
            raise _Postponed
        trial = self._trials.run(steps, math.inf)
        self._rounds.runs += sum(run.outcome in ("passed", "failed") for _, run in trial.runs)
        if self._seconds_left() <= 0:
            raise _Postponed
        return trial

    def _run(self, steps: list[Step], *, new_hash_seed: bool) -> Trial:
        """A trial that repeats suspects. Its runs are evidence like any others."""
        if not (self._rounds.runs_left and self._has_time(self._seconds_of(steps[0].test))):
            raise _Postponed
        trial = self._trials.run(steps, self._rounds.runs_left, new_hash_seed=new_hash_seed)
        self._rounds.add(trial.runs)
        if trial.problem:
            self.problems |= {step.test: trial.problem for step in steps}
        return trial

    def _seconds_of(self, id_: str) -> float:
        return (self._rounds.seconds(self._suite[id_]) if id_ in self._suite else None) or 0.0

    def _has_time(self, seconds: float) -> bool:
        return seconds + self._trials.seconds_to_start / 2 < self._seconds_left()
