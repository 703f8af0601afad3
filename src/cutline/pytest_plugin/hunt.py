"""A hunt from its first batch to its verdicts, wherever its tests are run."""

from __future__ import annotations

import math
from collections.abc import Collection

import pytest

from cutline.pytest_plugin.findings import Diagnosis, judge
from cutline.pytest_plugin.fixtures import FixtureUse, SharedFixture
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.nights import Night
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.reports import log, reports_of
from cutline.pytest_plugin.rounds import ROUNDS, Rounds
from cutline.pytest_plugin.runs import Attempt, made_up
from cutline.pytest_plugin.stopping import TERMINATED, Stop, now
from cutline.pytest_plugin.summary import Summary
from cutline.pytest_plugin.tally import Suite
from cutline.results.display.text import printable
from cutline.study import Ticket

# Kept back from a time limit for Python to end, for each test's report, and as a share of it.
_SECONDS_TO_EXIT, _SECONDS_TO_REPORT, _MARGIN = 0.5, 0.0005, 0.02
# Until a study has timed an ending, this share of the limit is kept for it, up to these seconds.
_FIRST_SHARE, _FIRST_SECONDS = 0.1, 30.0


class Hunt:
    def __init__(
        self, session: pytest.Session, options: Options, stop: Stop, tests: list[Collected], workers: int
    ) -> None:
        self._session, self._options, self._stop = session, options, stop
        self.suite = Suite(tests)
        self._night = Night(options, list(self.suite))
        self.rounds = Rounds(options, self.suite, self._night, workers)
        self._workers, self._failed_runs, self._shown = workers, 0, 0
        self._ready = self._last_run = now()
        self._errors: list[str] = []
        self._terminal = session.config.pluginmanager.get_plugin("terminalreporter")

    def seconds_left(self) -> float:
        """For tests, after what it will take to finish."""
        options = self._options
        if options.seconds is None:
            return math.inf
        # The session's fixtures may take as long to tear down as they took to build.
        building = sum(
            use.seconds for fixture, use in self.suite.fixtures.items() if fixture.scope == "session"
        )
        finishing = (
            _SECONDS_TO_EXIT
            + _SECONDS_TO_REPORT * len(self.suite)
            + 2 * max(self._night.seconds_to_judge, self.rounds.seconds_to_plan)
            + building / self._workers
        )
        guess = min(_FIRST_SHARE * options.seconds, _FIRST_SECONDS)
        last_time = _SECONDS_TO_EXIT + (1.25 * self._night.seconds_to_end or guess)
        finishing = max(min(finishing, options.seconds / 4), min(last_time, options.seconds / 3))
        end = options.started + options.seconds * (1 - _MARGIN)
        # If collection took most of the time, the tests still get a part of the rest.
        deadline = end - min(finishing, (end - self._ready) / 2)
        self._stop.at(deadline)
        return deadline - now()

    def take(self, busy: Collection[str] = ()) -> list[Ticket]:
        return [] if self._stop.reason else self.rounds.take(self.seconds_left(), busy)

    def record(self, ticket: Ticket, run: Attempt) -> None:
        self.rounds.record(ticket, run)
        self._last_run = now()
        options, session = self._options, self._session
        if run.outcome == "failed" and not options.is_listed(str(ticket.item)):
            self._failed_runs += 1
            if self._failed_runs == session.config.getoption("maxfail"):
                session.shouldfail = f"stopping after {self._failed_runs} failures"
        if reason := session.shouldfail or session.shouldstop:
            self._stop.request(str(reason))
        by_runs = self.rounds.runs * ROUNDS // options.budget if options.budget else 0
        by_time = int((now() - options.started) * ROUNDS / options.seconds) if options.seconds else 0
        if self._terminal and self._terminal.verbosity >= 0 and max(by_runs, by_time) > self._shown:
            self._shown, failed = max(by_runs, by_time), sum(test.failed for test in self.suite.values())
            self._terminal.write_line(f"cutline: {self._progress()}, {failed:,} failed")

    def _progress(self) -> str:
        options, runs = self._options, self.rounds.runs
        text = f"{runs:,} of {options.budget:,} runs" if options.budget else f"{runs:,} runs"
        if options.seconds:
            text += f" in {now() - options.started:,.0f} of {options.seconds:,g} s"
        return text

    def record_teardown(self, uses: dict[SharedFixture, FixtureUse], error: str) -> None:
        """What `Runner.finish` gave."""
        self.suite.add_uses(uses)
        self._errors += [error] if error else []

    def finish(self) -> Summary:
        """Report each test once, bring the files up to date, and let go of the study."""
        options, session, night = self._options, self._session, self._night
        for test in self.suite.values():
            seconds = self.rounds.seconds(test)
            # A test that was too long to try may be made quicker, so it must get another try some night.
            if seconds and not (test.runs or test.cut_after) and 2 * seconds > (options.seconds or math.inf):
                seconds *= 0.8
            night.past[test.id].seconds = seconds
        findings = judge(options, self.suite, night)
        summary = Summary(options, findings, [*self._events(), *self._update_quarantine(findings)])
        night.close(summary.disagreements())
        if options.seconds:
            session.config.add_cleanup(lambda: night.store.put_seconds_to_end(now() - self._last_run))
        # After -x or --maxfail, the failures that stopped the session are what the user wants to see.
        stopped = bool(session.shouldfail)
        for finding in findings:
            if reports := reports_of(finding, self.suite, show_any_failure=stopped):
                log(session, finding.test.test, reports)
        if self._errors:
            last = findings[-1].test.test
            log(session, last, [made_up(last, "teardown", self._errors[0])])
        if options.seconds and self._stop.reason != TERMINATED and not session.testsfailed:
            self._require_a_run()
        if options.summary:
            with options.summary.open("a", encoding="utf-8") as file:
                file.write(summary.markdown())
        return summary

    def _require_a_run(self) -> None:
        """Passing the build on no evidence would be worse than failing it."""
        if not any(test.runs + test.skipped for test in self.suite.values()):
            self._session.shouldfail = "no test could be run in the time: raise --cutline-time"

    def _events(self) -> list[str]:
        events = [*self._night.events, f"Made {self._progress()}."]
        if self._stop.reason == TERMINATED:
            events.append("Stopped early by SIGTERM.")
        for test in self.suite.values():
            if test.cut_after and (not test.runs or test.cut_after > 1 + 10 * test.own_seconds / test.runs):
                name = printable(test.id, 300)
                events.append(f"Cut short after {test.cut_after:,.1f} s, and not counted: a run of {name}.")
        for fixture, use in self.suite.fixtures.items():
            if use.failed_teardowns:
                owner = printable(fixture.node or "the session", 300)
                events.append(
                    f"The fixture {fixture.name} of {owner} failed in "
                    f"{use.failed_teardowns:,} of {use.teardowns:,} tear-downs."
                )
        return events

    def _update_quarantine(self, findings: list[Diagnosis]) -> list[str]:
        if (quarantine := self._options.quarantine) is None:
            return []
        add = [finding.test.id for finding in findings if finding.status == "newly flaky"]
        repaired = [finding.test.id for finding in findings if finding.status == "repaired"]
        remove = list(filter(quarantine.may_clear, repaired))
        quarantine.update(add, remove)
        events = [f"{quarantine.path.name}: {len(add):,} added, {len(remove):,} removed."]
        if unmatched := quarantine.unmatched(self.suite):
            example = printable(unmatched[0], 300)
            events.append(
                f"Lines that match no collected test, to delete if it is gone: {len(unmatched):,}, "
                f"such as {example}"
            )
        return events
