"""A hunt's part in a worker of pytest-xdist: it runs the batches that it is sent, and has no study.

The worker's own loop starts a test only once it knows the next, and can't be interrupted. This one takes its
place, on the same channel. Messages to the controller travel as the index of a completed test. An empty
batch asks it to tear down its fixtures.
"""

from __future__ import annotations

import dataclasses
import os
import pickle
import signal
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import pytest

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
            link.sendevent("runtest_protocol_complete", item_index=pickle.dumps((kind, data)), duration=0.0)

        def serialised(report: pytest.TestReport) -> Any:
            return config.hook.pytest_report_to_serializable(config=config, report=report)

        link.channel.setcallback(self._receive, endmarker=("shutdown", {}))
        runner = Runner(session, self._options.threshold, self._stop)
        dist = config.workerinput["cutline_dist"]
        send("ready", [collected(item, dist) for item in runner.items.values()])
        try:
            while batch := self._batches.get():
                if not batch["jobs"]:
                    send("rested", runner.finish())
                for run in runner.batch([Job(*job) for job in batch["jobs"]], batch["seconds"]):
                    # SIGTERM for this worker alone is a crash, as it would be in plain pytest.
                    if self._stop.reason == TERMINATED and not self._told_to_stop.wait(_SECONDS_TO_HEAR):
                        os._exit(128 + signal.SIGTERM)
                    if reason := self._stop.reason or session.shouldfail or session.shouldstop:
                        self._stop.request(str(reason))
                        send("stopped", str(reason))
                    send("run", with_reports(run, serialised))
        finally:
            if session.items:
                send("finished", runner.finish())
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


def with_reports(run: Attempt, convert: Callable[[Any], Any]) -> Attempt:
    """A report may hold anything, so it travels in pytest's own serialised form."""
    return dataclasses.replace(run, reports=list(map(convert, run.reports)))
