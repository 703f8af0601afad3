"""Fixtures that tests share: who uses them, what they cost, and whose their errors are.

pytest gives a shared fixture's tear-down error to whichever test ran last, whether or not that test uses it.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pytest

from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.failures import traceback_of


class SharedFixture(NamedTuple):
    """`node` is the id of the class, module or package that it lasts for, and empty for the session."""

    name: str
    node: str
    parameter: int
    scope: str


@dataclass
class FixtureUse:
    """What a fixture did over some runs. `error` is the traceback of a failed tear-down."""

    runs: int = 0
    seconds: float = 0.0
    teardowns: int = 0
    failed_teardowns: int = 0
    error: str = ""

    def add(self, other: FixtureUse) -> None:
        self.runs += other.runs
        self.seconds += other.seconds
        self.teardowns += other.teardowns
        self.failed_teardowns += other.failed_teardowns
        self.error = self.error or other.error


class FixtureWatch:
    """A plugin that records their use. If `repeating`, it also keeps their errors to their own users."""

    def __init__(self, *, repeating: bool) -> None:
        self._repeating = repeating
        self._item: pytest.Item | None = None
        self._standing: dict[pytest.FixtureDef[Any], SharedFixture] = {}
        self._uses: defaultdict[SharedFixture, FixtureUse] = defaultdict(FixtureUse)
        self._builds: Counter[SharedFixture] = Counter()
        self._errors: Counter[SharedFixture] = Counter()
        self._users: defaultdict[pytest.Item, set[SharedFixture]] = defaultdict(set)

    def take(self) -> dict[SharedFixture, FixtureUse]:
        """What has happened since the last call."""
        uses, self._uses, self._item = dict(self._uses), defaultdict(FixtureUse), None
        return uses

    def fail_often(self, item: pytest.Item, rate: float) -> bool:
        """Whether a fixture of this test, other than the session's, has failed in this share of builds."""
        return any(
            fixture.scope != "session" and self._errors[fixture] >= rate * self._builds[fixture]
            for fixture in self._users[item]
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item = item
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, object, object]:
        # Only the request knows of fixtures that were asked for as the test ran.
        names = getattr(getattr(item, "_request", None), "fixturenames", ())
        for fixture in self._standing.values():
            if fixture.name in names:
                self._uses[fixture].runs = 1
                self._users[item].add(fixture)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: Any
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        fixture = SharedFixture(
            fixturedef.argname, request.node.nodeid, request.param_index, fixturedef.scope
        )
        self._standing[fixturedef] = fixture
        self._builds[fixture] += 1
        add = request.addfinalizer
        request.addfinalizer = lambda finalizer: add(functools.partial(self._finalize, fixture, finalizer))
        start = now()
        try:
            return (yield)
        except (Exception, pytest.fail.Exception):
            self._errors[fixture] += 1
            if self._repeating and self._item is not None:
                # pytest keeps the error for the whole scope, which would count it on every repeat.
                self._item.addfinalizer(functools.partial(fixturedef.finish, request))
            raise
        finally:
            self._uses[fixture].seconds += now() - start

    def _finalize(self, fixture: SharedFixture, finalizer: Callable[[], object]) -> None:
        __tracebackhide__ = True
        use, start = self._uses[fixture], now()
        try:
            finalizer()
        except (Exception, pytest.fail.Exception) as error:
            self._errors[fixture] += not use.failed_teardowns
            use.failed_teardowns = 1
            use.error = traceback_of(error)
            if use.runs or not self._repeating:
                raise
        finally:
            use.seconds += now() - start

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if fixture := self._standing.pop(fixturedef, None):
            self._uses[fixture].teardowns = 1
