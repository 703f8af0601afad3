"""A hunt's part in the main process of pytest-xdist: it owns the study, and sends batches to the workers."""

from __future__ import annotations

import contextlib
import pickle
import sys
from collections import deque
from collections.abc import Generator
from typing import Any, TypeAlias

import pytest

from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.hunt import CollectedSuite, Hunt
from cutline.pytest_plugin.loop import Loop
from cutline.pytest_plugin.messages import Ticket
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.options import Options, as_usage_errors
from cutline.pytest_plugin.runs import Attempt, failed_run
from cutline.pytest_plugin.stopping import Stop
from cutline.pytest_plugin.worker import with_reports

# pytest-xdist's handle on a worker.
Node: TypeAlias = Any


class ControllerLoop(Loop):
    def __init__(self, config: pytest.Config, options: Options) -> None:
        super().__init__(config, options)
        # Crashes are among the things being counted, so a few of them must not end the hunt.
        if config.option.maxworkerrestart is None:
            config.option.maxworkerrestart = str(sys.maxsize)

    def pytest_configure_node(self, node: Node) -> None:
        node.workerinput["cutline_dist"] = self._options.dist

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_make_scheduler(self) -> Dispatcher:
        return self._dispatcher

    # The innermost wrapper, so that others see the session's failures.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._dispatcher = dispatcher = Dispatcher(session, self._options, self._stop, self._uncollected)
        with as_usage_errors():
            try:
                result = yield
            finally:
                self._stop.request("the end of the session")
                if dispatcher.hunt:
                    self._summary = dispatcher.hunt.finish()
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        return result


class Dispatcher:
    """A scheduler of pytest-xdist. A worker has one batch at a time, and reports on each job in order."""

    def __init__(self, session: pytest.Session, options: Options, stop: Stop, uncollected: list[str]) -> None:
        # This is slow to import, so it waits until the workers are starting.
        from cutline.pytest_plugin.store import RunStore

        def start(tests: list[Collected]) -> Hunt:
            store = RunStore(options.storage, options.threshold)
            return Hunt(session, options, stop, store, CollectedSuite(tests, uncollected), self._workers)

        self._start = start
        self.config, self._session, self._stop = session.config, session, stop
        self.hunt: Hunt | None = None
        self.nodes: list[Node] = []
        self._workers = len(session.config.pluginmanager.getplugin("dsession").nodemanager.specs)
        self._batches: dict[Node, deque[Ticket]] = {}
        self._heard_from: dict[Node, float] = {}
        # While suspects are due: the workers that have yet to tear down their fixtures.
        self._resting: set[Node] | None = None
        self._collections = 0
        self.tests_finished = self.has_pending = False
        stop.on_stop = self._stop_workers

    @property
    def collection_is_completed(self) -> bool:
        return self._collections == self._workers

    def add_node(self, node: Node) -> None:
        self.nodes.append(node)

    def add_node_collection(self, node: Node, *collection: object) -> None:
        self._collections += 1

    def schedule(self) -> None:
        """A worker gets its first batch when it says that it is ready."""

    def mark_test_complete(self, node: Node, message: bytes, duration: float = 0) -> None:
        (kind, data), self._heard_from[node] = pickle.loads(message), now()
        if kind == "ready":
            self._welcome(node, data)
        elif kind == "stopped":
            self._stop.request(data)
        elif kind == "finished" and self.hunt:
            self.hunt.record_teardown(*data)
        elif kind == "rested" and self.hunt:
            self.hunt.record_teardown(*data)
            self._note_rested(node)
        elif kind == "run" and self.hunt:
            run = with_reports(data, self._report_from)
            self.hunt.record(self._batches[node].popleft(), run, node.gateway.id)
            if not self._batches[node]:
                self._dispatch()

    def _report_from(self, data: dict[str, Any]) -> Any:
        return self.config.hook.pytest_report_from_serializable(config=self.config, data=data)

    def _welcome(self, node: Node, tests: list[Collected]) -> None:
        if tests and self.hunt is None:
            self.hunt = self._start(tests)
        if differing := {test.id for test in tests} ^ set(self.hunt.suite if self.hunt else ()):
            raise pytest.UsageError(
                f"The workers collected different tests, such as {min(differing)}. "
                "Give parameters that are the same in every process, or add -n0."
            )
        self._batches[node] = deque()
        self._dispatch()

    def _dispatch(self) -> None:
        if self._resting is not None:
            return
        if hunt := self.hunt:
            for node in [node for node, batch in self._batches.items() if not (batch or node.shutting_down)]:
                out = {ticket.item for batch in self._batches.values() for ticket in batch}
                if not (tickets := hunt.take({hunt.suite[id_].test.group for id_ in out})):
                    break
                self._batches[node] += tickets
                self._heard_from[node] = now()
                jobs = [tuple(hunt.rounds.job(ticket)) for ticket in tickets]
                _send(node, "cutline_batch", jobs=jobs, seconds=hunt.seconds_left())
        self.tests_finished = not any(self._batches.values())
        if self.tests_finished and self._batches and self.hunt and self.hunt.has_suspects:
            # A fixture may hold what a fresh process needs, such as a port.
            self._resting, self.tests_finished = set(self._batches), False
            for node in self._batches:
                _send(node, "cutline_batch", jobs=[], seconds=0.0)

    def _note_rested(self, node: Node) -> None:
        if self._resting is None or not self.hunt:
            return
        self._resting.discard(node)
        if not self._resting:
            self._resting = None
            self.hunt.confirm()
            self._dispatch()

    def remove_node(self, node: Node) -> None:
        """Its worker has ended, or crashed. pytest-xdist would report a test that this returned."""
        if node not in self.nodes:
            return
        self.nodes.remove(node)
        crashed, batch = not hasattr(node, "workeroutput"), self._batches.pop(node, None)
        if crashed and batch is None and not self._stop.reason:
            raise self._session.Interrupted(f"worker {node.gateway.id} crashed before it could run a test")
        if crashed and self.hunt and (self.tests_finished or self._resting) and not self._stop.reason:
            self.hunt.record_teardown({}, "A worker crashed while tearing down the session's fixtures.")
        if batch and self.hunt:
            if crashed and not self._stop.reason:
                self._record_crash(self.hunt, batch.popleft(), node)
            self.hunt.rounds.give_back(batch)
        self._note_rested(node)
        # With no other worker, its replacement will carry on.
        if crashed and (self._batches or self._stop.reason):
            self._dispatch()

    def _record_crash(self, hunt: Hunt, ticket: Ticket, node: Node) -> None:
        error = "The worker crashed while running this test."
        reports = failed_run(hunt.suite[ticket.item].test, error)
        run = Attempt("failed", now() - self._heard_from[node], error, reports)
        hunt.record(ticket, run, node.gateway.id)

    def _stop_workers(self) -> None:
        for node in list(self.nodes):
            _send(node, "cutline_stop", reason=self._stop.reason)


def _send(node: Node, command: str, **arguments: object) -> None:
    # If the worker is dead, pytest-xdist is about to say so.
    with contextlib.suppress(OSError):
        node.sendcommand(command, **arguments)
