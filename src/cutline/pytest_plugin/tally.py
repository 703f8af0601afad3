"""What each test, and each fixture that tests share, did in this hunt."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

import pytest

from cutline.pytest_plugin.fixtures import FixtureUse, SharedFixture
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.runs import Attempt, Outcome

# What differs between two occurrences of one error: addresses, times, ports, and the values in an assert.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{32,}|\d+\.\d+(e[+-]?\d+)?|\d{4,}|/\S*tmp\S*", re.IGNORECASE)
_DIGITS = re.compile(r"-?\d+")


@dataclass
class Tally:
    """`place` is in the order of collection. `reports` has those of one run for each outcome.

    Attributes:
        first_failed: whether its very first run failed.
        set_aside: whether it is to get no more runs.
        own_seconds: the time of all its runs, less that of shared fixtures.
        cut_after: how long a run had taken when the hunt ended.
    """

    test: Collected
    place: int
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    first_failed: bool = False
    set_aside: bool = False
    own_seconds: float = 0.0
    cut_after: float = 0.0
    reports: dict[Outcome, list[pytest.TestReport]] = field(default_factory=dict)
    fixtures: set[SharedFixture] = field(default_factory=set)
    _errors: dict[str, tuple[str, int]] = field(default_factory=dict)

    # For its first run with each outcome: the log of that process, and how long it then was.
    _logs: dict[Outcome, tuple[list[str], int]] = field(default_factory=dict)

    def add(self, run: Attempt, log: list[str] | None = None) -> None:
        """`log` has the tests that have run in its process, unless that is a trial."""
        if run.outcome in ("cut", "dropped"):
            self.cut_after = max(self.cut_after, run.seconds)
            return
        self.first_failed |= run.outcome == "failed" and not self.runs
        if log is not None:
            self._logs.setdefault(run.outcome, (log, len(log)))
            log += [self.id] if log[-1:] != [self.id] else []
        setattr(self, run.outcome, getattr(self, run.outcome) + 1)
        self.own_seconds += run.own_seconds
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

    def ran_before(self, outcome: Outcome) -> list[str] | None:
        """The other tests before its first run with this outcome, each at the place of its last run."""
        if outcome not in self._logs:
            return None
        log, length = self._logs[outcome]
        return [id_ for id_ in dict.fromkeys(reversed(log[:length])) if id_ != self.id][::-1]

    @property
    def errors(self) -> list[tuple[str, int]]:
        """An example of each distinct error and its count, the commonest first."""
        return sorted(self._errors.values(), key=lambda error: -error[1])


class Suite(dict[str, Tally]):
    """The tallies by id, in the order of collection."""

    def __init__(self, tests: list[Collected]) -> None:
        super().__init__((test.id, Tally(test, place)) for place, test in enumerate(tests))
        self.fixtures: defaultdict[SharedFixture, FixtureUse] = defaultdict(FixtureUse)

    def before(self, tally: Tally) -> list[str]:
        """The tests that plain pytest runs before this one."""
        return list(self)[: tally.place]

    def add_uses(self, uses: dict[SharedFixture, FixtureUse]) -> None:
        for fixture, use in uses.items():
            self.fixtures[fixture].add(use)

    def seconds(self, tally: Tally) -> float | None:
        """What one more run would take, with its share of set-up. The session's fixtures are paid for."""
        if not (tries := tally.runs + tally.skipped):
            return None
        shared = [self.fixtures[fixture] for fixture in tally.fixtures if fixture.scope != "session"]
        return tally.own_seconds / tries + sum(use.seconds / use.runs for use in shared)
