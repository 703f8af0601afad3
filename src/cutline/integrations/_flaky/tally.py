"""What a test did in this session."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import pytest

Outcome: TypeAlias = Literal["passed", "failed", "skipped"]


def outcome_of(reports: list[pytest.TestReport]) -> Outcome:
    """An error in set-up or tear-down is a failure. An xfail, passed or not, counts as a skip."""
    if any(report.failed for report in reports):
        return "failed"
    # The last report of a phase is the test's own; any before it are from subtests.
    own = {report.when: report for report in reports}.values()
    if not own or any(report.skipped or hasattr(report, "wasxfail") for report in own):
        return "skipped"
    return "passed"


@dataclass
class Tally:
    """`place` is in the order of collection. `first` holds the reports of one run for each outcome."""

    id: str
    item: pytest.Item
    place: int
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    first: dict[Outcome, list[pytest.TestReport]] = field(default_factory=dict)

    def add(self, outcome: Outcome, reports: list[pytest.TestReport]) -> None:
        setattr(self, outcome, getattr(self, outcome) + 1)
        self.first.setdefault(outcome, reports)

    @property
    def runs(self) -> int:
        return self.passed + self.failed

    @property
    def left_out(self) -> bool:
        """Skips cost no budget, so a test is dropped once it has had more of them than runs."""
        return self.skipped > self.runs
