"""The plugin's stand-in for pytest's loop over the tests, in one process."""

from __future__ import annotations

from typing import Any

import pytest

from cutline.pytest_plugin.hunt import CollectedSuite, Hunt
from cutline.pytest_plugin.names import collected, relative, root_of
from cutline.pytest_plugin.options import Options, as_usage_errors
from cutline.pytest_plugin.runs import Runner
from cutline.pytest_plugin.stopping import Stop
from cutline.pytest_plugin.store_process import StoreProcess
from cutline.pytest_plugin.summary import Summary


class Loop:
    """What the process that owns the study does, whether or not it runs the tests."""

    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._options, self._stop = options, Stop()
        self._summary: Summary | None = None
        self._config, self._uncollected = config, list[str]()
        config.add_cleanup(self._stop.close)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._uncollected.append(relative(self._config.rootpath / report.fspath, root_of(self._config)))

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary is not None:
            terminalreporter.section("cutline")
            for line in self._summary.lines():
                terminalreporter.write_line(line)


class SerialLoop(Loop):
    def __init__(self, config: pytest.Config, options: Options) -> None:
        super().__init__(config, options)
        # Its imports take a while, and can go on during collection.
        self._store: Any = StoreProcess(config, options.storage, options.threshold)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not session.items or (
            session.testsfailed and not session.config.option.continue_on_collection_errors
        ):
            return None
        runner = Runner(session, self._options.threshold, self._stop)
        with as_usage_errors():
            found = CollectedSuite(list(map(collected, runner.items.values())), self._uncollected)
            hunt = Hunt(session, self._options, self._stop, self._store, found, 1)
            try:
                while (tickets := hunt.take()) or hunt.has_suspects:
                    if not tickets:
                        # A fixture may hold what a fresh process needs, such as a port.
                        hunt.record_teardown(*runner.finish())
                        hunt.confirm()
                    jobs = list(map(hunt.rounds.job, tickets))
                    runs = runner.batch(jobs, hunt.seconds_left(), lambda *_: hunt.must_pause())
                    for ticket, run in zip(tickets, runs, strict=True):
                        hunt.record(ticket, run)
            finally:
                hunt.record_teardown(*runner.finish())
                self._summary = hunt.finish()
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if session.shouldstop:
            raise session.Interrupted(session.shouldstop)
        return True
