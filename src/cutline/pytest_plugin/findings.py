"""What a hunt concludes about each test."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from scipy.special import bdtr

from cutline.pytest_plugin.fixtures import SharedFixture
from cutline.pytest_plugin.nights import Night, Past, failures, is_low, runs_to_clear
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.tally import FAILURES_TO_CONFIRM, Suite, Tally
from cutline.results.verdicts import Verdict

# A broken test is never put in quarantine: plain pytest fails it every time, or only repeats fail it.
Status: TypeAlias = Literal[
    "broken", "newly flaky", "still flaky", "repaired", "in doubt", "steady", "skipped", "not run"
]
BELOW: tuple[Status, ...] = ("broken", "newly flaky", "still flaky")

_AGAIN = "Its first run failed again, so plain pytest likely fails it every time."
_SMALL_CHANCE = 0.05
# A changed test is below the line at once if one on the line would do as badly in this hunt so rarely.
_BEYOND_DOUBT = 1e-4


@dataclass
class Diagnosis:
    """`fixture` is one of the test's own whose tear-down fails, as it would in plain pytest."""

    test: Tally
    verdict: Verdict
    past: Past
    status: Status
    listed: bool
    changed: bool
    fixture: SharedFixture | None = None
    hint: str = ""

    @property
    def is_below(self) -> bool:
        return self.status in BELOW

    @property
    def failures(self) -> int:
        return failures(self.verdict)

    @property
    def chance_below(self) -> float:
        return 0.5 if self.verdict.p_above is None else 1 - self.verdict.p_above

    @property
    def got_worse(self) -> bool:
        """A test also starts afresh when it is partly mended, or passes for a while by luck."""
        if not (self.changed and (old := self.past.dropped)):
            return False
        return bool(bdtr(self.test.passed, self.test.runs, 1 - old.failed / old.runs) < _SMALL_CHANCE)

    @property
    def record(self) -> str:
        test, n, dropped = self.test, self.verdict.n, self.past.dropped
        if self.changed and dropped:
            return (
                f"Passed {test.passed:,} of {test.runs:,} runs in this session, and "
                f"{dropped.runs - dropped.failed:,} of {dropped.runs:,} before it changed."
            )
        tonight = f" ({test.passed:,} of {test.runs:,} in this session)" if n != test.runs else ""
        return f"Passed {n - self.failures:,} of {n:,} runs{tonight}."


def judge(options: Options, suite: Suite, night: Night) -> list[Diagnosis]:
    """In the order of collection. Each test's past is brought up to date."""
    night.look_for_change()
    result, findings = night.store.verdicts(), []
    broken_fixtures = {
        fixture
        for fixture, use in suite.fixtures.items()
        if use.failed_teardowns and (use.failed_teardowns == use.teardowns or fixture.scope == "session")
    }
    for id_, test in suite.items():
        past = night.past[id_]
        if test.runs:
            # One that is below the line may well fail first by chance, and isn't hidden anyway.
            telling = test.first_failed and (
                test.fails_only_at_first or not is_low(result[id_], options.threshold)
            )
            times = test.failed if test.fails_only_at_first else 1
            past.first_failures = past.first_failures + times if telling else 0
        finding = Diagnosis(test, result[id_], past, "steady", options.is_listed(id_), id_ in night.changed)
        finding.fixture = min(test.fixtures & broken_fixtures, default=None)
        finding.hint = _hint(test) or _AGAIN * (test.failed > 0 and past.first_failures > 1)
        finding.status = _status(options, night, finding)
        past.flaky = finding.is_below or (past.flaky and finding.status != "repaired")
        findings.append(finding)
    return findings


def _status(options: Options, night: Night, finding: Diagnosis) -> Status:
    test, verdict, past = finding.test, finding.verdict, finding.past
    if finding.fixture or (test.failed and not test.passed) or (test.failed and past.first_failures > 1):
        return "broken"
    if test.skipped and not test.runs:
        return "skipped"
    if not (verdict.n or test.runs):
        return "not run"
    # A change may be seen so late that the study has few runs after it.
    fell = finding.changed and bdtr(test.passed, test.runs, options.threshold) < _BEYOND_DOUBT
    if is_low(verdict, options.threshold) or (fell and verdict.n < test.runs / 2):
        if finding.hint:
            return "broken"
        known = past.flaky if options.quarantine is None else finding.listed
        return "still flaky" if known else "newly flaky"
    enough, surely_above = runs_to_clear(options.threshold), finding.chance_below < _SMALL_CHANCE
    if night.awaits_clearing(test.id):
        cleared = night.clean_runs(test.id) >= enough or (verdict.n >= enough and surely_above)
        return "repaired" if cleared and test.runs else "in doubt"
    return "in doubt" if (test.failed or finding.failures) and not surely_above else "steady"


def _hint(test: Tally) -> str:
    """Why its failures may not be chance."""
    if test.passed and test.failed >= FAILURES_TO_CONFIRM:
        if test.fails_when_repeated:
            return "Only its first run passes, so it likely changes shared state, such as a parameter."
        if test.spoils_its_fixture:
            return "Only its first run on a new fixture passes, so it likely changes that shared state."
    if test.passed >= FAILURES_TO_CONFIRM and test.fails_only_at_first:
        return "Only its first run failed. If that is for being first, plain pytest fails it every time."
    return ""
