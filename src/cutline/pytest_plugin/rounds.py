"""Which runs a hunt makes, and in what batches."""

from __future__ import annotations

import math
import random
import statistics
from collections import defaultdict, deque
from collections.abc import Collection
from itertools import groupby

from cutline.errors import CutlineError
from cutline.pytest_plugin.checks import Check, best_runs
from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.messages import Round, Ticket
from cutline.pytest_plugin.nights import Night, runs_to_clear
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.runs import Attempt, Job
from cutline.pytest_plugin.tally import Suite, Tally

# Each round rebuilds the fixtures of modules and classes; more rounds than this save few errors.
ROUNDS = 10
# The least that recording a run takes, in seconds.
_OVERHEAD = 0.0005
_SECONDS_UNSAVED = 1.0
# The share of a round that looks for change, once every test has a past. The study's policy spends the rest.
_WATCHING_SHARE = 0.75


class Rounds:
    """Spends a hunt's runs or time in rounds. The opening round runs each test once.

    A round is in the order of collection, so that tests share their fixtures. Later ones start at a random
    test and wrap around, so that the end of the time doesn't always cut off the same tests.

    A cost is in seconds if the hunt has a time limit, and is otherwise 1 for every run.
    """

    def __init__(self, options: Options, suite: Suite, night: Night, workers: int) -> None:
        self.runs = 0
        self._options, self._suite, self._night, self._workers = options, suite, night, workers
        self._timed = options.seconds is not None
        # The round's tickets that no worker has taken, by group.
        self._waiting: deque[list[Ticket]] = deque()
        self._costs: dict[str, float] = {}
        self._out, self._rounds, self.is_opening = 0, 0, True
        self._logs: defaultdict[str, list[str]] = defaultdict(list)
        # A test can seed the module's generator, but not this one.
        self._random = random.Random()
        self._spent = self._round_cost = self._saved = self.seconds_to_plan = 0.0

    @property
    def runs_left(self) -> float:
        return (self._options.budget or math.inf) - self.runs

    def take(self, seconds: float, busy: Collection[str] = ()) -> list[Ticket]:
        """A batch for a worker with `seconds` left, while others run the groups `busy`. It may be empty."""
        # A worker that waits wastes time, but no runs.
        if not self._waiting and (self._timed or not busy):
            self._plan(seconds, busy)
        batch, cost = list[Ticket](), 0.0
        enough = math.inf if self._workers == 1 else self._round_cost / (4 * self._workers)
        while self._waiting and cost < enough:
            batch += self._waiting[0]
            cost += sum(self._costs[ticket.item] for ticket in self._waiting.popleft())
        return batch

    def job(self, ticket: Ticket) -> Job:
        test = self._suite[ticket.item]
        return Job(test.id, ticket.repeat, self.seconds(test) or 0.0, test.runs - test.skipped)

    def seconds(self, test: Tally) -> float | None:
        """What a run is expected to take, if that is known."""
        measured = self._suite.seconds(test)
        if measured is not None:
            return measured
        known = self._night.past[test.id].seconds
        return max(known or 0.0, test.cut_after) if test.cut_after else known

    def remember_seconds(self) -> None:
        for test in self._suite.values():
            seconds, limit = self.seconds(test), self._options.seconds or math.inf
            # A test that was too long to try may be made quicker, so it must get another try some night.
            if seconds and not (test.runs or test.cut_after) and 2 * seconds > limit:
                seconds *= 0.8
            past = self._night.past[test.id]
            past.seconds, past.missed = seconds, 0 if test.runs or test.skipped else past.missed + 1

    def add(self, runs: list[tuple[str, Attempt]]) -> None:
        """Runs that a trial made."""
        runs = [(id_, run) for id_, run in runs if run.outcome in ("passed", "failed")]
        for ticket, (id_, run) in zip(self._night.store.ask([id_ for id_, _ in runs]), runs, strict=True):
            self._suite[id_].add(run)
            self._night.tell(ticket, run)
        self._night.save()
        self.runs += len(runs)

    def record(self, ticket: Ticket, run: Attempt, process: str = "") -> None:
        self._suite[ticket.item].add(run, self._logs[process])
        self._suite.add_uses(run.fixtures)
        if run.outcome in ("passed", "failed"):
            self._night.tell(ticket, run)
            # Saving takes as long as a quick test. A lone process with no time limit can afford that.
            if self._options.storage and now() >= self._saved + _SECONDS_UNSAVED * (
                self._timed or self._workers > 1
            ):
                self._night.save()
                self._saved = now()
            self.runs += 1
            self._out -= 1
            self._spent += run.seconds + _OVERHEAD if self._timed else 1
        else:
            self.give_back([ticket])

    def give_back(self, tickets: Collection[Ticket]) -> None:
        self._out -= len(tickets)
        self._night.unused += tickets

    def end_round(self) -> None:
        while self._waiting:
            self.give_back(self._waiting.pop())

    def _plan(self, seconds: float, busy: Collection[str]) -> None:
        start, runs_left = now(), self.runs_left - self._out
        if self._rounds:
            seconds -= self.seconds_to_plan
        checks = self._night.look_for_change()
        self._costs = self._current_costs()
        tests = [
            test
            for test in self._suite.values()
            if not (test.left_out or test.set_aside or test.test.group in busy)
            and (self.seconds(test) or 0) < seconds
        ]
        if not (tests and runs_left):
            return
        store = self._night.store
        # Never more workers at once than there are groups to give them.
        workers = min(self._workers, len({test.test.group for test in tests}))
        capacity = seconds * workers if self._timed else runs_left
        store.set_costs(self._costs, capacity if self._timed else None)
        untried = [test for test in tests if not (test.runs or test.skipped or test.cut_after)]
        self.is_opening = bool(untried)
        if untried:
            chosen = self._opening(untried, capacity, runs_left)
            tickets, first_test = store.ask(chosen), self._first_of_opening(chosen)
        else:
            size = self._round_size(tests, capacity, workers)
            allowed = {test.id: (test.test.group, self._costs[test.id]) for test in tests}
            watched = self._watched(tests, [check for check in checks if check.test in allowed], size)
            first = watched[: int(min(runs_left, len(watched)))]
            tickets = store.ask(first, Round(allowed, size, runs_left, seconds))
            first_test = self._random.choice(tests)
        self._queue(tickets, first_test.place)
        self._rounds, self.seconds_to_plan = self._rounds + 1, now() - start

    def _watched(self, tests: list[Tally], for_change: list[Check], size: float) -> list[str]:
        """The runs that the study's policy would not ask for: to see a change, or to clear a test."""
        night, enough, urgent = self._night, runs_to_clear(self._options.threshold), []
        for test in tests:
            if not night.counts[test.id].failed and (
                test.id in night.changed or night.awaits_clearing(test.id)
            ):
                urgent.append(Check(test.id, 0.5, 1 / enough, enough - night.clean_runs(test.id)))
        # New tests keep their part of the round, unless something else is urgent.
        is_urgent = any(check.chance > 0.05 and check.most > 0 for check in (*urgent, *for_change))
        share = _WATCHING_SHARE * (1 if is_urgent else len(for_change) / len(tests))
        checks = urgent + for_change
        self._random.shuffle(checks)
        return best_runs(checks, self._costs, share * size)

    def _current_costs(self) -> dict[str, float]:
        if not self._timed:
            return dict.fromkeys(self._suite, 1.0)
        known = {id_: self.seconds(test) for id_, test in self._suite.items()}
        usual = statistics.median([each for each in known.values() if each is not None] or [0.0])
        return {id_: (usual if each is None else each) + _OVERHEAD for id_, each in known.items()}

    def _opening(self, tests: list[Tally], capacity: float, most: float) -> list[str]:
        """Every test once, since any may have been broken or marked to be skipped since the last hunt.

        If they don't all fit: those that would fail on their past alone, new ones, and the longest unseen.
        """
        night = self._night

        def urgency(test: Tally) -> tuple[bool, bool, int, int]:
            past, count = night.past[test.id], night.counts[test.id]
            at_risk = past.flaky and not self._options.is_listed(test.id)
            return not at_risk, count.runs > 0, -past.missed, count.runs

        chosen: list[str] = []
        for test in sorted(tests, key=urgency):
            if (self._costs[test.id] <= capacity and len(chosen) < most) or not chosen:
                chosen.append(test.id)
                capacity -= self._costs[test.id]
        return chosen

    def _first_of_opening(self, chosen: list[str]) -> Tally:
        """The order is plain pytest's, unless the last hunt ran out of time before it reached some tests."""
        night = self._night
        missed = [id_ for id_ in chosen if night.past[id_].missed]
        return (
            self._suite[missed[0]]
            if missed
            else min(map(self._suite.__getitem__, chosen), key=lambda test: test.place)
        )

    def _round_size(self, tests: list[Tally], capacity: float, workers: int) -> float:
        """The rounds double at first, while there is little to choose by."""
        options, once = self._options, sum(self._costs[test.id] for test in tests)
        if options.seconds is None:
            return min(max(self._spent, once), math.ceil((options.budget or 0) / ROUNDS), capacity)
        tenth = options.seconds * workers / ROUNDS
        if options.budget:
            tenth = min(tenth, options.budget / ROUNDS * once / len(tests))
        # A round is worth its planning only if it takes far longer.
        return min(max(min(max(self._spent, once), tenth), 5 * self.seconds_to_plan * workers), capacity)

    def _queue(self, tickets: list[Ticket], start: int) -> None:
        if any(ticket.item not in self._suite for ticket in tickets):
            raise CutlineError("Another session is using this study. Give each its own --cutline-study.")
        self._out += len(tickets)
        self._round_cost = sum(self._costs[ticket.item] for ticket in tickets)
        groups: dict[str, list[Ticket]] = {}
        tickets.sort(key=lambda ticket: (self._suite[ticket.item].place - start) % len(self._suite))
        for id_, own in groupby(tickets, lambda ticket: ticket.item):
            groups.setdefault(self._suite[id_].test.group, []).extend(own)
        self._waiting += groups.values()
