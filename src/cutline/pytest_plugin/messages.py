"""What passes between a hunt and its study. It is plain data, so that the tests' process needs no NumPy."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias


class Ticket(NamedTuple):
    """The study's permission for one run of the test `item`."""

    id: str
    item: str
    repeat: int


# A ticket's id, whether its run passed, its error, and its seconds in a timed hunt.
Row: TypeAlias = tuple[str, bool, str | None, float | None]


class Count(NamedTuple):
    runs: int
    failed: int


class Standing(NamedTuple):
    """The study's verdict on a test. `estimate` is of its pass rate, and `is_below` the best guess."""

    runs: int
    failed: int
    is_below: bool
    chance_below: float
    estimate: float | None
    settled: bool

    def is_low(self, threshold: float) -> bool:
        """A few clean runs can't prove a high pass rate, but they are no reason to fail a test."""
        return self.is_below and self.runs > 0 and (self.runs - self.failed) / self.runs < threshold


class Opening(NamedTuple):
    """What a hunt starts from. `pasts` has each test's `Past` as JSON, and `events` is for the summary."""

    pasts: dict[str, dict[str, Any]]
    seconds_to_end: float
    events: list[str]


class Round(NamedTuple):
    """The limits of a round.

    Attributes:
        tests: the group and the cost of each test that may be run.
        cost, runs: the most that the round may take.
        seconds: the most that one group may take, since it runs on one worker.
    """

    tests: dict[str, tuple[str, float]]
    cost: float
    runs: float
    seconds: float


class Change(NamedTuple):
    """Whether one test has changed.

    Attributes:
        mark, odds: its count at the likeliest change point, and the odds of a change there.
        crossed: the chance that it has crossed the line, at any of the change points.
        rate: the failure rate that would tell: its old one if it was flaky, and otherwise its new one.
    """

    mark: Count
    odds: float
    crossed: float
    rate: float
