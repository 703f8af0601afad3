"""What each test, and each fixture that tests share, did in this hunt."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pytest

from cutline.pytest_plugin.fixtures import FixtureUse, SharedFixture
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.runs import Attempt, Outcome

# What differs between two occurrences of one error: addresses, times, ports, and the values in an assert.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{32,}|\d+\.\d+(e[+-]?\d+)?|\d{4,}|/\S*tmp\S*", re.IGNORECASE)
_DIGITS = re.compile(r"-?\d+")
# While a test's failures follow a rule, it is run up to this many, to tell it from one that is flaky.
FAILURES_TO_CONFIRM = 7


@dataclass
class Tally:
    """`place` is in the order of collection. `reports` has those of one run for each outcome.

    Attributes:
        first_failed: whether its very first run failed. That one is made in plain pytest's order.
        after_itself: how those runs ended that followed one of its own, with no fixture rebuilt between.
        first_runs: how those runs ended that were the test's first in a process.
        own_seconds: the time of all its runs, less that of shared fixtures.
        cut_after: how long a run had taken when the hunt ended.
    """

    test: Collected
    place: int
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    first_failed: bool = False
    after_itself: Counter[Outcome] = field(default_factory=Counter)
    first_runs: Counter[Outcome] = field(default_factory=Counter)
    own_seconds: float = 0.0
    cut_after: float = 0.0
    reports: dict[Outcome, list[pytest.TestReport]] = field(default_factory=dict)
    fixtures: set[SharedFixture] = field(default_factory=set)
    _errors: dict[str, tuple[str, int]] = field(default_factory=dict)

    def add(self, run: Attempt) -> None:
        if run.outcome in ("cut", "dropped"):
            self.cut_after = max(self.cut_after, run.seconds)
            return
        self.first_failed |= run.outcome == "failed" and not self.runs
        self.after_itself[run.outcome] += run.after_itself
        setattr(self, run.outcome, getattr(self, run.outcome) + 1)
        self.first_runs[run.outcome] += run.first
        self.own_seconds += max(run.seconds - sum(use.seconds for use in run.fixtures.values()), 0)
        self.fixtures.update(fixture for fixture, use in run.fixtures.items() if use.runs)
        if run.reports:
            self.reports.setdefault(run.outcome, run.reports)
        if run.outcome == "failed":
            kind = _INCIDENTAL.sub("", run.error)
            kind = _DIGITS.sub("", kind) if "assert" in kind.lower() else kind
            example, times = self._errors.get(kind, (run.error, 0))
            self._errors[kind] = example, times + 1

    @property
    def id(self) -> str:
        return self.test.id

    @property
    def runs(self) -> int:
        return self.passed + self.failed

    @property
    def left_out(self) -> bool:
        """Skips cost no budget, so a test is dropped once it has had more of them than runs."""
        return self.skipped > self.runs

    @property
    def fails_when_repeated(self) -> bool:
        """Whether it has failed, and never passed but as its first run in a process."""
        return self.failed > 0 and self.passed == self.first_runs["passed"]

    @property
    def spoils_its_fixture(self) -> bool:
        """Whether it shares a fixture, and has failed just when it had used that same one before."""
        shares = any(fixture.scope != "session" for fixture in self.fixtures)
        return shares and 0 < self.failed == self.after_itself["failed"] and not self.after_itself["passed"]

    @property
    def fails_only_at_first(self) -> bool:
        """Whether it failed its first run in every process, and no other."""
        return 0 < self.failed == self.first_runs["failed"] < self.runs and not self.first_runs["passed"]

    @property
    def errors(self) -> list[tuple[str, int]]:
        """An example of each distinct error and its count, the commonest first."""
        return sorted(self._errors.values(), key=lambda error: -error[1])


class Suite(dict[str, Tally]):
    """The tallies by id, in the order of collection."""

    def __init__(self, tests: list[Collected]) -> None:
        super().__init__((test.id, Tally(test, place)) for place, test in enumerate(tests))
        self.fixtures: defaultdict[SharedFixture, FixtureUse] = defaultdict(FixtureUse)

    def add_uses(self, uses: dict[SharedFixture, FixtureUse]) -> None:
        for fixture, use in uses.items():
            self.fixtures[fixture].add(use)

    def seconds(self, tally: Tally) -> float | None:
        """What one more run would take, with its share of set-up. The session's fixtures are paid for."""
        if not (tries := tally.runs + tally.skipped):
            return None
        shared = [self.fixtures[fixture] for fixture in tally.fixtures if fixture.scope != "session"]
        return tally.own_seconds / tries + sum(use.seconds / use.runs for use in shared)
