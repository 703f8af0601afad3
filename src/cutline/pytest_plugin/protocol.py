"""One run of a test, as fresh as its first, with its reports held back from the other plugins."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import pytest

from cutline.pytest_plugin.retries import RetryWatch


class QuietProtocol:
    """Runs tests through the usual hooks, so that fixtures, time limits and coverage work as ever.

    Reporters keep every report that they are given, and count each failure against the exit status. So they
    get none while tests are repeated, and each warning only once.
    """

    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._item: pytest.Item
        self._reports: list[pytest.TestReport] = []
        self._warned: set[tuple[object, ...]] = set()
        self._retries = RetryWatch(session)
        # Otherwise every repeat would leave its tmp_path behind until the session ends.
        folders = getattr(session.config, "_tmp_path_factory", None)
        if folders and folders._retention_policy == "all":
            folders._retention_policy = "failed"
        for item in session.items:
            _allow_new_instances(item)

    def run(self, item: pytest.Item, nextitem: pytest.Item, *, traceback: bool) -> list[pytest.TestReport]:
        self._item, self._reports = item, []
        with self._holding_reports(), _restored(item):
            vars(item)["runtest"] = self._retries.watched(item.runtest)
            if not traceback:
                # Formatting one takes a hundred times as long as a quick test.
                vars(item).update(repr_failure=_one_line, _repr_failure_py=_one_line)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
        self._reports = self._retries.restored(self._reports)
        # pytest fails a test for its subtests only as it prints it. The last call's report is the test's own.
        calls = [report for report in self._reports if report.when == "call"]
        if (failed := sum(report.failed for report in calls)) and calls[-1].passed:
            calls[-1].outcome = "failed"
            calls[-1].longrepr = f"contains {failed} failed subtest{'s' * (failed > 1)}"
        return self._reports

    @contextmanager
    def _holding_reports(self) -> Iterator[None]:
        session = self._session
        real = session.gethookproxy
        held = {
            "pytest_runtest_logstart": lambda nodeid, location: None,
            "pytest_runtest_logfinish": lambda nodeid, location: None,
            "pytest_runtest_logreport": lambda report: self._reports.append(report),
            "pytest_warning_recorded": SimpleNamespace(call_historic=self._warn_once),
        }
        # Subtests send their own reports, so only a test's way to the hooks catches them all.
        vars(session)["gethookproxy"] = lambda path: _Hooks(real(path), held)
        try:
            yield
        finally:
            del vars(session)["gethookproxy"]

    def _warn_once(self, kwargs: dict[str, Any]) -> None:
        warning = kwargs["warning_message"]
        key = (kwargs["nodeid"], warning.category, warning.filename, warning.lineno)
        if key not in self._warned:
            self._warned.add(key)
            pytest.Session.gethookproxy(self._session, self._item.path).pytest_warning_recorded.call_historic(
                kwargs=kwargs
            )


class _Hooks:
    """pytest's hooks, with some replaced."""

    def __init__(self, real: object, replaced: dict[str, Any]) -> None:
        self._real = real
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return getattr(self._real, name)  # type: ignore[no-any-return]


def _allow_new_instances(item: pytest.Item) -> None:
    """Hypothesis fails a method that is called on a second instance. Its plugin lifts that in this way."""
    function = getattr(item, "function", None) if getattr(item, "cls", None) else None
    if old := getattr(function, "_hypothesis_internal_use_settings", None):
        hypothesis = sys.modules["hypothesis"]
        checks = {*old.suppress_health_check, hypothesis.HealthCheck.differing_executors}
        vars(function)["_hypothesis_internal_use_settings"] = hypothesis.settings(
            old, suppress_health_check=checks
        )


def _one_line(excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
    return excinfo.exconly(tryshort=True)


@contextmanager
def _restored(item: pytest.Item) -> Iterator[None]:
    """Undo what a run leaves on a test: captured output, marks, properties and its class's instance.

    An interrupted run is left as it is, since pytest has yet to tear it down.
    """
    state = vars(item)
    before = {**state, "location": item.location}
    lists = [(value, value.copy()) for value in before.values() if type(value) is list]
    # A doctest empties its own globals.
    doctest = getattr(item, "dtest", None)
    names = dict(doctest.globs) if doctest else {}
    yield
    # pytest makes these anew for a test that has been run.
    before.update((name, state[name]) for name in ("_request", "funcargs") if name in state)
    state.clear()
    state.update(before)
    for value, content in lists:
        value[:] = content
    if doctest:
        doctest.globs = names
    # The next use makes a new instance, unless a plugin has put its own wrapper in the method's place.
    cls = getattr(item, "cls", None)
    if cls and isinstance(getattr(state.get("_obj"), "__self__", None), cls):
        state.pop("_instance", None)
        state.pop("_obj", None)
    if subtests := sys.modules.get("_pytest.subtests"):
        item.config.stash.get(subtests.failed_subtests_key, {}).clear()
