"""What a hunt concludes about each test."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from cutline.pytest_plugin.fixtures import SharedFixture
from cutline.pytest_plugin.messages import Standing
from cutline.pytest_plugin.nights import Night, Past, runs_to_clear
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.suspects import Cause
from cutline.pytest_plugin.tally import Suite, Tally

Status: TypeAlias = Literal[
    "newly flaky",
    "still flaky",
    "broken",
    "order-dependent",
    "unconfirmed",
    "repaired",
    "in doubt",
    "too few runs",
    "steady",
    "skipped",
    "not run",
]
# These fail the hunt, unless the test is in quarantine.
FAILING: tuple[Status, ...] = ("newly flaky", "still flaky", "broken", "order-dependent", "unconfirmed")

_SMALL_CHANCE = 0.05
# A changed test is below the line at once if one on the line would do as badly in this hunt so rarely.
_BEYOND_DOUBT = 1e-4


def runs_to_be_steady(threshold: float) -> int:
    """A test that fails five times as often as the line allows passes so many one time in ten at most."""
    return max(round(0.5 / (1 - threshold)), 10)


def _chance_of_as_many_failures(test: Tally, rate: float) -> float:
    """The binomial tail. SciPy has it, but its import would slow down the tests' own process."""
    if not 0 < rate < 1:
        return float(rate == 1 or not test.failed)
    n, gamma = test.runs + 1, math.lgamma
    return sum(
        math.exp(
            gamma(n) - gamma(k + 1) - gamma(n - k) + k * math.log(rate) + (n - 1 - k) * math.log1p(-rate)
        )
        for k in range(test.failed, n)
    )


@dataclass
class Diagnosis:
    """A test's verdict, with what it rests on.

    Attributes:
        listed: whether it is in quarantine.
        excused: whether that keeps it from failing the hunt.
        fixture: one of its own whose tear-down fails, as it would in plain pytest.
        explanation: what the confirmation found, as a sentence.
        command: one that shows its failure.
    """

    test: Tally
    verdict: Standing
    past: Past
    listed: bool
    excused: bool
    changed: bool
    fixture: SharedFixture | None
    status: Status = "steady"
    explanation: str = ""
    command: str = ""

    @property
    def is_failing(self) -> bool:
        return self.status in FAILING

    @property
    def got_worse(self) -> bool:
        """A test also starts afresh when it is partly mended, or passes for a while by luck."""
        if not (self.changed and (old := self.past.dropped)):
            return False
        return _chance_of_as_many_failures(self.test, old.failed / old.runs) < _SMALL_CHANCE

    @property
    def record(self) -> str:
        test, n, dropped = self.test, self.verdict.runs, self.past.dropped
        if self.changed and dropped:
            return (
                f"Passed {test.passed:,} of {test.runs:,} runs in this session, and "
                f"{dropped.runs - dropped.failed:,} of {dropped.runs:,} before it changed."
            )
        tonight = f" ({test.passed:,} of {test.runs:,} in this session)" if n != test.runs else ""
        return f"Passed {n - self.verdict.failed:,} of {n:,} runs{tonight}."


def judge(options: Options, suite: Suite, night: Night, causes: dict[str, Cause]) -> list[Diagnosis]:
    """In the order of collection. Each test's past is brought up to date."""
    night.look_for_change()
    verdicts, findings = night.store.verdicts(), []
    broken_fixtures = {
        fixture
        for fixture, use in suite.fixtures.items()
        if use.failed_teardowns and (use.failed_teardowns == use.teardowns or fixture.scope == "session")
    }
    for id_, test in suite.items():
        past, listed = night.past[id_], options.is_listed(id_)
        fixture = min(test.fixtures & broken_fixtures, default=None)
        finding = Diagnosis(test, verdicts[id_], past, listed, listed, id_ in night.changed, fixture)
        finding.status = status = _status(options, night, finding, causes.get(id_))
        if status == "broken" and not (past.broken or options.read_only):
            # Quarantine would hide this for good, so one hunt fails for it.
            finding.excused = False
        past.broken = status == "broken" or (past.broken and not test.passed)
        past.flaky = finding.is_failing or (past.flaky and status != "repaired")
        past.confirmed = past.flaky and (past.confirmed or causes.get(id_) == "chance")
        if status == "order-dependent":
            # Its runs show the order that the hunt happened to take, and no pass rate.
            night.restart(id_)
            past.flaky = past.confirmed = False
        findings.append(finding)
    return findings


def _status(options: Options, night: Night, finding: Diagnosis, cause: Cause | None) -> Status:
    test, verdict, past = finding.test, finding.verdict, finding.past
    if finding.fixture or cause == "broken":
        return "broken"
    if test.skipped and not test.runs:
        return "skipped"
    if past.search:
        return "order-dependent" if past.search.confirmed else "unconfirmed"
    if not (verdict.runs or test.runs):
        return "not run"
    # A change may be seen so late that the study has few runs after it.
    fell = finding.changed and _chance_of_as_many_failures(test, 1 - options.threshold) < _BEYOND_DOUBT
    if verdict.is_low(options.threshold) or (fell and verdict.runs < test.runs / 2):
        if not (past.confirmed or cause == "chance"):
            return "unconfirmed"
        known = past.confirmed if options.quarantine is None else finding.listed
        return "still flaky" if known else "newly flaky"
    if test.failed and not test.passed:
        return "unconfirmed"
    enough, surely_above = runs_to_clear(options.threshold), finding.verdict.chance_below < _SMALL_CHANCE
    if night.awaits_clearing(test.id):
        cleared = night.clean_runs(test.id) >= enough or (verdict.runs >= enough and surely_above)
        return "repaired" if cleared and test.runs else "in doubt"
    if (test.failed or finding.verdict.failed) and not surely_above:
        return "in doubt"
    return (
        "steady" if max(verdict.runs, test.runs) >= runs_to_be_steady(options.threshold) else "too few runs"
    )
