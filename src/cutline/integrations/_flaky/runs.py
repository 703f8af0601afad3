"""One run of a test, as fresh as its first, with its reports held back from the other plugins."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import pytest


class Runner:
    """Runs tests through the usual hooks, so that fixtures, time limits and coverage work as ever.

    Reporters keep every report that they are given, and count each failure against the exit status. So they
    get none while tests are repeated, and each warning only once.
    """

    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._item: pytest.Item
        self._reports: list[pytest.TestReport] = []
        self._warned: set[tuple[object, ...]] = set()
        self._failed_runs = 0

    def run(
        self, item: pytest.Item, following: pytest.Item | None, *, traceback: bool
    ) -> list[pytest.TestReport]:
        """Run `item`, and leave standing only those wider fixtures that `following` shares."""
        self._item, self._reports = item, []
        # pytest tears down nothing that the next test has, and that would be the test itself.
        nextitem = copy.copy(item) if following is item else following
        with self._holding_reports(), _restored(item):
            if not traceback:
                # Formatting one takes a hundred times as long as a quick test.
                vars(item).update(repr_failure=_one_line, _repr_failure_py=_one_line)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
        return self._reports

    @contextmanager
    def _holding_reports(self) -> Iterator[None]:
        session = self._session
        real = session.gethookproxy
        held = {
            "pytest_runtest_logstart": lambda nodeid, location: None,
            "pytest_runtest_logfinish": lambda nodeid, location: None,
            "pytest_runtest_logreport": self._hold,
            "pytest_warning_recorded": SimpleNamespace(call_historic=self._warn_once),
        }
        # Subtests send their own reports, so only a test's way to the hooks catches them all.
        vars(session)["gethookproxy"] = lambda path: _Hooks(real(path), held)
        try:
            yield
        finally:
            del vars(session)["gethookproxy"]

    def _hold(self, report: pytest.TestReport) -> None:
        # pytest-rerunfailures hides the very failures that are being counted.
        if str(report.outcome) == "rerun":
            report.outcome = "failed"
        if report.failed and not any(earlier.failed for earlier in self._reports):
            self._failed_runs += 1
            if self._failed_runs == self._session.config.getoption("maxfail"):
                self._session.shouldfail = f"stopping after {self._failed_runs} failures"
        self._reports.append(report)

    def _warn_once(self, kwargs: dict[str, Any]) -> None:
        warning = kwargs["warning_message"]
        key = (kwargs["nodeid"], warning.category, warning.filename, warning.lineno)
        if key not in self._warned:
            self._warned.add(key)
            pytest.Session.gethookproxy(self._session, self._item.path).pytest_warning_recorded.call_historic(
                kwargs=kwargs
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: Any
    ) -> Generator[None, object, object]:
        """pytest keeps a wider fixture's error for its whole scope, which would count it on every repeat."""
        try:
            return (yield)
        except (Exception, pytest.fail.Exception):
            if fixturedef.scope != "function":
                self._item.addfinalizer(functools.partial(fixturedef.finish, request))
            raise


class _Hooks:
    """pytest's hooks, with some replaced."""

    def __init__(self, real: object, replaced: dict[str, Any]) -> None:
        self._real = real
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return getattr(self._real, name)  # type: ignore[no-any-return]


def _one_line(excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
    return excinfo.exconly()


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
