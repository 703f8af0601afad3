"""A hunt from its first batch to its verdicts, wherever its tests are run."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import pytest

from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.findings import Diagnosis, judge
from cutline.pytest_plugin.fixtures import FixtureUse, SharedFixture
from cutline.pytest_plugin.messages import Ticket
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.nights import Night
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.renames import Sources
from cutline.pytest_plugin.reports import explain, log, reports_of
from cutline.pytest_plugin.rounds import ROUNDS, Rounds
from cutline.pytest_plugin.runs import Attempt, made_up
from cutline.pytest_plugin.stopping import TERMINATED, Stop
from cutline.pytest_plugin.summary import Summary
from cutline.pytest_plugin.suspects import Suspects
from cutline.pytest_plugin.tally import Suite
from cutline.pytest_plugin.trials import Trials
from cutline.pytest_plugin.upkeep import follow_renames, update_quarantine
from cutline.wording import counted, printable

if TYPE_CHECKING:
    from cutline.pytest_plugin.store import RunStore

# Kept back from a time limit for Python to end, for each test's report, and as a share of it.
_SECONDS_TO_EXIT, _SECONDS_TO_REPORT, _MARGIN = 0.5, 0.0005, 0.02
# Until a study has timed an ending, this share of the limit is kept for it, up to these seconds.
_FIRST_SHARE, _FIRST_SECONDS = 0.1, 30.0
# Where pytest's cache stands in for a study, in remembering which listed tests are known to be broken.
_BROKEN = "cutline/broken"


class CollectedSuite(NamedTuple):
    """`uncollected` has the files and folders that were skipped, or failed to collect."""

    tests: list[Collected]
    uncollected: list[str]


class Hunt:
    """Its driver runs the batches of `take` until there are none, tears down all fixtures, and calls
    `confirm`. That repeats for as long as `has_suspects`.
    """

    def __init__(
        self,
        session: pytest.Session,
        options: Options,
        stop: Stop,
        store: RunStore,
        found: CollectedSuite,
        workers: int,
    ) -> None:
        self._session, self._options, self._stop, self._workers = session, options, stop, workers
        config, self.suite = session.config, Suite(found.tests)
        ids, self._trials = list(self.suite), Trials(config, options, stop)
        self._sources = Sources(config, ids, found.uncollected)
        opening = store.begin(ids, options.budget, options.forget, options.junit)
        self._events = opening.events + follow_renames(options, self._sources, ids, store, opening)
        self._known, self._seconds_to_end = list(opening.pasts), opening.seconds_to_end
        self._night = Night(options, store, opening.pasts, ids)
        self.rounds = Rounds(options, self.suite, self._night, workers)
        self._suspects = Suspects(
            options, self.suite, self._night, self.rounds, self._trials, self.seconds_left
        )
        self._failed_runs = self._shown = 0
        self._ready = self._last_run = now()
        self._deadline, self._has_confirmed = math.inf, False
        self._reserve: tuple[float, float] | None = None
        self._errors: list[str] = []
        self._terminal = config.pluginmanager.get_plugin("terminalreporter")
        self._cache = None if options.storage or options.read_only else getattr(config, "cache", None)
        for id_ in set(self._cache.get(_BROKEN, []) if self._cache else ()).intersection(ids):
            self._night.past[id_].broken = True

    def seconds_left(self) -> float:
        """For tests, after what it will take to finish."""
        options = self._options
        if self._stop.reason:
            return 0.0
        if options.seconds is None:
            return math.inf
        # The session's fixtures may take as long to tear down as they took to build.
        building = sum(
            use.seconds / max(use.teardowns, 1)
            for fixture, use in self.suite.fixtures.items()
            if fixture.scope == "session"
        )
        finishing = (
            _SECONDS_TO_EXIT
            + _SECONDS_TO_REPORT * len(self.suite)
            + 2 * max(self._night.seconds_to_judge, self.rounds.seconds_to_plan)
            + building / self._workers
        )
        guess = min(_FIRST_SHARE * options.seconds, _FIRST_SECONDS)
        last_time = _SECONDS_TO_EXIT + (1.25 * self._seconds_to_end or guess)
        finishing = max(min(finishing, options.seconds / 4), min(last_time, options.seconds / 3))
        end = options.started + options.seconds * (1 - _MARGIN)
        # If collection took most of the time, the tests still get a part of the rest.
        self._deadline = end - min(finishing, (end - self._ready) / 2)
        self._stop.at(self._deadline)
        return self._deadline - now()

    def take(self, busy: Collection[str] = ()) -> list[Ticket]:
        if self._stop.reason or self.must_pause():
            self.rounds.end_round()
            return []
        return self.rounds.take(self.seconds_left(), busy)

    @property
    def has_suspects(self) -> bool:
        return bool(self._suspects.open) and not self._stop.reason

    def must_pause(self) -> bool:
        """Whether the rest of the hunt is needed for its suspects. What they don't use is given back."""
        if not self._suspects.open:
            return False
        if self._suspects.has_unfinished_search and not self.rounds.is_opening:
            return True
        half_runs, half_seconds = (self._options.budget or 0) / 2, (self._deadline - self._ready) / 2
        if self.rounds.runs_left > half_runs and (
            self._options.seconds is None or self._deadline - now() > half_seconds
        ):
            return False
        if not (self._has_confirmed or self.rounds.is_opening):
            # The search for a culprit may be long, so the first suspects get half of the hunt.
            return True
        runs, seconds = self._reserve = self._reserve or self._suspects.expected_cost()
        # A budget goes to each test's first run before any suspect's second.
        lacks_runs = self.rounds.runs_left <= runs and not self.rounds.is_opening
        return lacks_runs or self._deadline - now() <= seconds

    def confirm(self) -> None:
        self._say(f"confirming {counted(len(self._suspects.open), 'suspect')} in fresh processes")
        self._suspects.confirm()
        self._has_confirmed, self._last_run = True, now()

    def record(self, ticket: Ticket, run: Attempt, process: str = "") -> None:
        self.rounds.record(ticket, run, process)
        self._last_run = now()
        options, session, suspects = self._options, self._session, len(self._suspects.open)
        self._suspects.review(self.suite[ticket.item])
        if len(self._suspects.open) != suspects:
            self._reserve = None
        if run.outcome == "failed" and not options.is_listed(ticket.item):
            self._failed_runs += 1
            if self._failed_runs == session.config.getoption("maxfail"):
                session.shouldfail = f"stopping after {self._failed_runs} failures"
        if reason := session.shouldfail or session.shouldstop:
            self._stop.request(str(reason))
        by_runs = self.rounds.runs * ROUNDS // options.budget if options.budget else 0
        by_time = int((now() - options.started) * ROUNDS / options.seconds) if options.seconds else 0
        if max(by_runs, by_time) > self._shown:
            self._shown = max(by_runs, by_time)
            self._say(self._progress())

    def _say(self, text: str) -> None:
        if self._terminal and self._terminal.verbosity >= 0:
            self._terminal.write_line(f"cutline: {text}")

    def _progress(self) -> str:
        options, runs = self._options, self.rounds.runs
        text = f"{runs:,} of {options.budget:,} runs" if options.budget else f"{runs:,} runs"
        if options.seconds:
            text += f" in {now() - options.started:,.0f} of {options.seconds:,g} s"
        return f"{text}, {sum(test.failed for test in self.suite.values()):,} failed"

    def record_teardown(self, uses: dict[SharedFixture, FixtureUse], error: str) -> None:
        """What `Runner.finish` gave."""
        self.suite.add_uses(uses)
        self._errors += [error] if error else []

    def finish(self) -> Summary:
        """Report each test once, bring the files up to date, and let go of the study."""
        options, session, night = self._options, self._session, self._night
        self.rounds.remember_seconds()
        findings = judge(options, self.suite, night, self._suspects.causes)
        for finding in findings:
            explain(session.config, finding, self._suspects.problems.get(finding.test.id))
        summary = Summary(options, findings, self._described())
        night.close(summary.disagreements())
        summary.events += update_quarantine(options, self._sources, findings, self._known)
        if self._cache:
            others = set(self._cache.get(_BROKEN, [])).difference(self.suite)
            self._cache.set(_BROKEN, [*others, *(each.test.id for each in findings if each.past.broken)])
        if options.seconds:
            session.config.add_cleanup(lambda: night.store.put_seconds_to_end(now() - self._last_run))
        self._report(findings)
        if options.summary:
            with options.summary.open("a", encoding="utf-8") as file:
                file.write(summary.markdown())
        return summary

    def _report(self, findings: list[Diagnosis]) -> None:
        session = self._session
        # After -x or --maxfail, the failures that stopped the session are what the user wants to see.
        stopped = bool(session.shouldfail)
        for finding in findings:
            log(session, finding.test.test, reports_of(finding, self.suite, show_any_failure=stopped))
        if self._errors:
            last = findings[-1].test.test
            log(session, last, [made_up(last, "teardown", self._errors[0])])
        # Passing the build on no evidence would be worse than failing it.
        has_run = any(test.runs + test.skipped for test in self.suite.values())
        if self._options.seconds and not (has_run or session.testsfailed or self._stop.reason == TERMINATED):
            session.shouldfail = "no test could be run in the time: raise --cutline-time"

    def _described(self) -> list[str]:
        events = [*self._events, f"Made {self._progress()}."]
        if self._trials.count:
            events.append(f"Fresh processes, to confirm suspects: {self._trials.count:,}.")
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
