"""A hunt's part in a worker of pytest-xdist: it runs the batches that it is sent, and has no study.

The worker's own loop starts a test only once it knows the next, and can't be interrupted. This one takes its
place, on the same channel. Messages to the controller travel as the index of a completed test.
"""

from __future__ import annotations

import dataclasses
import os
import signal
import threading
from queue import SimpleQueue
from typing import Any

import pytest

from cutline.pytest_plugin.fixtures import FixtureUse, SharedFixture
from cutline.pytest_plugin.names import collected
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.runs import Attempt, Job, Runner
from cutline.pytest_plugin.stopping import TERMINATED, Stop

_SECONDS_TO_HEAR = 2.0


class WorkerLoop:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._options, self._stop = options, Stop()
        self._batches: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
        self._told_to_stop = threading.Event()
        config.add_cleanup(self._stop.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config: Any = session.config
        (link,) = (
            each for each in config.pluginmanager.get_plugins() if type(each).__name__ == "WorkerInteractor"
        )

        def send(kind: str, data: object) -> None:
            link.sendevent("runtest_protocol_complete", item_index=(kind, data), duration=0.0)

        link.channel.setcallback(self._receive, endmarker=("shutdown", {}))
        runner, dist = (
            Runner(session, self._options.threshold, self._stop),
            config.workerinput["cutline_dist"],
        )
        send("ready", [tuple(collected(item, dist)) for item in runner.items.values()])
        try:
            while batch := self._batches.get():
                for run in runner.batch([Job(*job) for job in batch["jobs"]], batch["seconds"]):
                    # SIGTERM for this worker alone is a crash, as it would be in plain pytest.
                    if self._stop.reason == TERMINATED and not self._told_to_stop.wait(_SECONDS_TO_HEAR):
                        os._exit(128 + signal.SIGTERM)
                    if reason := self._stop.reason or session.shouldfail or session.shouldstop:
                        self._stop.request(str(reason))
                        send("stopped", str(reason))
                    send("run", run_as_data(config, run))
        finally:
            if session.items:
                uses, error = runner.finish()
                send("finished", (uses_as_data(uses), error))
        return True

    def _receive(self, command: tuple[str, dict[str, Any]]) -> None:
        """This is called in another thread."""
        name, arguments = command
        if name == "cutline_batch":
            self._batches.put(arguments)
        elif name == "cutline_stop":
            self._told_to_stop.set()
            self._stop.request(arguments["reason"])
        elif name == "shutdown":
            self._stop.request(name)
            self._batches.put(None)


def uses_as_data(uses: dict[SharedFixture, FixtureUse]) -> list[Any]:
    return [(tuple(fixture), dataclasses.astuple(use)) for fixture, use in uses.items()]


def uses_from_data(data: list[Any]) -> dict[SharedFixture, FixtureUse]:
    return {SharedFixture(*fixture): FixtureUse(*use) for fixture, use in data}


def run_as_data(config: pytest.Config, run: Attempt) -> dict[str, Any]:
    reports = [config.hook.pytest_report_to_serializable(config=config, report=each) for each in run.reports]
    return vars(run) | {"reports": reports, "fixtures": uses_as_data(run.fixtures)}


def run_from_data(config: pytest.Config, data: dict[str, Any]) -> Attempt:
    reports = [
        config.hook.pytest_report_from_serializable(config=config, data=each) for each in data["reports"]
    ]
    return dataclasses.replace(Attempt(**data), reports=reports, fixtures=uses_from_data(data["fixtures"]))
