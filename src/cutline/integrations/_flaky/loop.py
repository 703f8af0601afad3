"""The plugin's stand-in for pytest's loop over the tests."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import pytest

from cutline.integrations._flaky.options import Options, as_usage_errors
from cutline.integrations._flaky.rounds import ROUNDS, Rounds
from cutline.integrations._flaky.runs import Runner
from cutline.integrations._flaky.summary import Findings, record_of
from cutline.integrations._flaky.tally import Tally, outcome_of
from cutline.verdicts import Verdict


class Loop:
    """Repeats the tests, then reports each once: as failed if it is below the line."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._findings: Findings | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option = session.config.option
        cannot_start = session.testsfailed and not option.continue_on_collection_errors
        if cannot_start or option.collectonly or getattr(option, "setuponly", False) or not session.items:
            return None
        tests: dict[str, Tally] = {}
        for place, item in enumerate(session.items):
            id_ = self._options.id_of(item)
            tests.setdefault(id_, Tally(id_, item, place))
        with as_usage_errors():
            rounds = Rounds(self._options, tests)
            try:
                self._repeat(session, rounds, tests)
            finally:
                self._report(session, rounds, tests)
        return True

    def _repeat(self, session: pytest.Session, rounds: Rounds, tests: dict[str, Tally]) -> None:
        runner, budget, shown = Runner(session), self._options.budget, 0
        session.config.pluginmanager.register(runner, "cutline-runner")
        terminal = session.config.pluginmanager.get_plugin("terminalreporter")
        for ticket, following in rounds:
            test = tests[str(ticket.item)]
            next_item = following and tests[str(following.item)].item
            reports = runner.run(test.item, next_item, traceback=not test.failed)
            outcome = outcome_of(reports)
            test.add(outcome, reports)
            rounds.record(ticket, outcome)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
            if terminal and terminal.verbosity >= 0 and (step := rounds.spent * ROUNDS // budget) > shown:
                failed, shown = sum(test.failed for test in tests.values()), step
                terminal.write_line(f"cutline: {rounds.spent:,} of {budget:,} runs, {failed:,} failed")

    def _report(self, session: pytest.Session, rounds: Rounds, tests: dict[str, Tally]) -> None:
        result, stopped = rounds.finish(), bool(session.shouldfail)
        self._findings = findings = Findings(self._options, rounds.spent)
        for verdict in result:
            if verdict.item in tests:
                findings.add(tests[str(verdict.item)], verdict, rounds.is_below(verdict))
        below = {test.id: verdict for test, verdict in findings.below}
        for test in tests.values():
            # After -x or --maxfail, the failures that stopped the session are what the user wants to see.
            if test.id in below or (stopped and test.failed):
                reports = self._failure(test, below.get(test.id) or result[test.id])
            else:
                reports = test.first.get("passed") or ([] if test.runs else test.first.get("skipped", []))
            if reports:
                hooks, where = test.item.ihook, {"nodeid": test.item.nodeid, "location": test.item.location}
                hooks.pytest_runtest_logstart(**where)
                for report in reports:
                    hooks.pytest_runtest_logreport(report=report)
                hooks.pytest_runtest_logfinish(**where)

    def _failure(self, test: Tally, verdict: Verdict) -> list[pytest.TestReport]:
        """The test's first failed run or, if its failures all lie in earlier sessions, word of them."""
        record = record_of(test, verdict)
        if not test.failed:
            advice = f"{record} If it has been repaired, add --cutline-forget={test.id}"
            return list(_made_up_failure(test.item, advice))
        reports = test.first["failed"]
        next(report for report in reports if report.failed).sections.append(("cutline", record))
        return reports

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._findings is not None:
            terminalreporter.section("cutline")
            for line in self._findings.lines():
                terminalreporter.write_line(line)


def _made_up_failure(item: pytest.Item, message: str) -> Iterator[pytest.TestReport]:
    fail = functools.partial(pytest.fail, message, pytrace=False)
    yield pytest.TestReport.from_item_and_call(item, pytest.CallInfo.from_call(fail, "call"))
    yield pytest.TestReport.from_item_and_call(item, pytest.CallInfo.from_call(lambda: None, "teardown"))
