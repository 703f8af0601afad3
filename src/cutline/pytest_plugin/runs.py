"""Making a batch of runs in this process, and what each of them showed."""

from __future__ import annotations

import contextlib
import copy
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import pytest
from _pytest.skipping import xfailed_key

from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.failures import error_line, mask_report, traceback_of
from cutline.pytest_plugin.fixtures import FixtureUse, FixtureWatch, SharedFixture
from cutline.pytest_plugin.names import Collected, id_of
from cutline.pytest_plugin.protocol import QuietProtocol
from cutline.pytest_plugin.stopping import CutShort, Stop

# A "dropped" run was never started, and a "cut" one never ended.
Outcome: TypeAlias = Literal["passed", "failed", "skipped", "dropped", "cut"]

# Odd, so that a test's repeats all get different seeds.
_SEED_STEP = 2_654_435_761


class Job(NamedTuple):
    """A run to make. It should take `seconds`, and is dropped if the test skips more than `skips` times.

    With `rebuild`, the fixtures of its class, module and package are torn down after it.
    """

    test: str
    repeat: int
    seconds: float
    skips: int
    rebuild: bool = False


@dataclass
class Attempt:
    """A run. Only a test's first run with each outcome has `reports`."""

    outcome: Outcome
    seconds: float = 0.0
    error: str = ""
    reports: list[pytest.TestReport] = field(default_factory=list)
    fixtures: dict[SharedFixture, FixtureUse] = field(default_factory=dict)

    @property
    def own_seconds(self) -> float:
        """Without the time of shared fixtures."""
        return max(self.seconds - sum(use.seconds for use in self.fixtures.values()), 0.0)


def made_up(test: Collected, when: Any, error: str | None = None) -> pytest.TestReport:
    outcome: Any = "passed" if error is None else "failed"
    return pytest.TestReport(test.nodeid, test.location, {}, outcome, error, when)


def failed_run(test: Collected, error: str) -> list[pytest.TestReport]:
    return [made_up(test, "call", error), made_up(test, "teardown")]


class Runner:
    """A plugin too, since it must know when a tear-down begins, and how long reports take."""

    def __init__(self, session: pytest.Session, threshold: float, stop: Stop) -> None:
        self._session, self._threshold, self._stop = session, threshold, stop
        self.items: dict[str, pytest.Item] = {}
        for item in session.items:
            self.items.setdefault(id_of(item), item)
        self._protocol, self._fixtures = QuietProtocol(session), FixtureWatch(repeating=True)
        self._outcomes: dict[pytest.Item, set[Outcome]] = {item: set() for item in session.items}
        self._seconds_reporting, self._was_cut = 0.0, False
        self._failed_in_teardown: set[pytest.Item] = set()
        self._seed = getattr(session.config.option, "randomly_seed", None)
        plugins = session.config.pluginmanager
        plugins.register(self._fixtures, "cutline-fixtures")
        plugins.register(self, "cutline-runner")

    def batch(
        self, jobs: list[Job], seconds: float, is_unwanted: Callable[[Job, int], bool] = lambda *_: False
    ) -> Iterator[Attempt]:
        """A run for each job in turn, within `seconds`. Only the session's fixtures outlast the batch.

        A job is dropped if it `is_unwanted`, given the number of runs that are still to start before it.
        """
        waiting, deadline, skips = deque(jobs), now() + seconds, Counter[str]()

        def drop_unwanted(start: float, starting: int) -> list[Attempt]:
            dropped = []
            while waiting and (
                self._stop.reason
                or start + waiting[0].seconds > deadline
                or skips[waiting[0].test] > waiting[0].skips
                or is_unwanted(waiting[0], starting)
            ):
                waiting.popleft()
                dropped.append(Attempt("dropped"))
            return dropped

        yield from drop_unwanted(now(), 0)
        while waiting:
            job = waiting.popleft()
            # pytest must know the next test in order to tear this one down.
            dropped = drop_unwanted(now() + job.seconds, 1)
            run = self._run(job, self.items[waiting[0].test] if waiting and not job.rebuild else None)
            skips[job.test] += (run.outcome == "skipped") - (run.outcome in ("passed", "failed"))
            yield from (run, *dropped)

    def _run(self, job: Job, following: pytest.Item | None) -> Attempt:
        item, stop = self.items[job.test], self._stop
        seen, seed, start = self._outcomes[item], self._reseed(job.repeat), now()
        self._seconds_reporting = 0.0
        stop.rearm()
        try:
            try:
                stop.phase = "test"
                if stop.reason:
                    return Attempt("dropped")
                reports = self._protocol.run(
                    item, self._next(item, following), traceback="failed" not in seen
                )
            finally:
                stop.phase = "between"
        except CutShort:
            reports = []
        run = Attempt("cut", now() - start, fixtures=self._fixtures.take())
        # An interruption may have become a failure on its way out, so such a run doesn't count either.
        if stop.reason and (not reports or any(report.failed for report in reports)):
            self._was_cut = True
            return Attempt("cut", run.seconds)
        run.outcome = _outcome_of(item, reports)
        if failure := next((report for report in reports if report.failed), None):
            run.error = error_line(failure)
            # A traceback is slow to format, and later runs won't pay for one.
            run.seconds = max(run.seconds - self._seconds_reporting, 0.0)
            if failure.when == "teardown":
                self._failed_in_teardown.add(item)
            if seed is not None:
                failure.sections.append(("cutline", f"This run had --randomly-seed={seed}."))
        if run.outcome not in seen:
            seen.add(run.outcome)
            run.reports = reports
            for report in reports:
                mask_report(report)
        return run

    def _next(self, item: pytest.Item, following: pytest.Item | None) -> pytest.Item:
        """What to tell pytest is next. It tears down all that this doesn't share with `item`."""
        # Runs that share a fixture would show its failures once a round, and so hide their true rate.
        suspect = item in self._failed_in_teardown or self._fixtures.fail_often(item, 1 - self._threshold)
        if following is not None and following is not item and not suspect:
            return following
        stand_in = copy.copy(item)
        if following is None or suspect:
            stand_in.parent = self._session
        return stand_in

    def _reseed(self, repeat: int) -> int | None:
        """pytest-randomly would give every repeat of a test the same random numbers."""
        option = self._session.config.option
        if not isinstance(self._seed, int) or not option.randomly_reset_seed:
            return None
        option.randomly_seed = seed = (self._seed + repeat * _SEED_STEP) % 2**32
        return seed

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, object, object]:
        self._stop.phase = "teardown"
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, object, object]:
        start = now()
        report = yield
        self._seconds_reporting += now() - start
        return report

    def finish(self) -> tuple[dict[SharedFixture, FixtureUse], str]:
        """Tear down all that stands. Gives what the fixtures did, and any error that is none of theirs."""
        session, error = self._session, ""
        self._fixtures.take()
        capture = session.config.pluginmanager.get_plugin("capturemanager")
        with capture.item_capture("teardown", session.items[-1]) if capture else contextlib.nullcontext():
            # pytest has no public way to do this but to run one more test.
            call = pytest.CallInfo.from_call(lambda: session._setupstate.teardown_exact(None), "teardown")
        if self._was_cut:
            # The interrupted run left fixtures half built or in use, so their errors say nothing.
            return {}, ""
        if call.excinfo:
            error = traceback_of(call.excinfo.value)
        return self._fixtures.take(), error


def _outcome_of(item: pytest.Item, reports: list[pytest.TestReport]) -> Outcome:
    """An error in set-up or tear-down is a failure. An xfail that can't fail the build counts as a skip."""
    if any(report.failed for report in reports):
        return "failed"
    # The last report of a phase is the test's own; any before it are from subtests.
    own = {report.when: report for report in reports}
    if hasattr(own.get("call"), "wasxfail") and _must_fail(item):
        return "passed"
    if not own or any(report.skipped or hasattr(report, "wasxfail") for report in own.values()):
        return "skipped"
    return "passed"


def _must_fail(item: pytest.Item) -> bool:
    mark = item.stash.get(xfailed_key, None)
    owners = (getattr(item, "function", None), getattr(item, "cls", None))
    return bool(mark and mark.strict) or any(
        hasattr(each, "__unittest_expecting_failure__") for each in owners
    )
