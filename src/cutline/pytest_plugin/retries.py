"""Keeping other plugins from hiding a failure by running the test again."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Generator

import pytest

from cutline.pytest_plugin.failures import traceback_of

# These are turned off, since a retry is a run that the budget didn't pay for.
_KNOWN = ("pytest_rerunfailures", "flaky.flaky_pytest_plugin", "pytest_retry.retry_plugin")


class RetryWatch:
    """A plugin that notices when any other calls a test again after a failure, and restores that failure."""

    def __init__(self, session: pytest.Session) -> None:
        self._failure: pytest.TestReport | None = None
        self._error: BaseException | None = None
        self._retried = False
        plugins = session.config.pluginmanager
        for module in map(sys.modules.get, _KNOWN):
            if module and plugins.is_registered(module):
                plugins.unregister(module)
        if "pytest_rerunfailures" in sys.modules:
            # Fixtures read this attribute of its.
            for item in session.items:
                vars(item)["execution_count"] = 1
        plugins.register(self, "cutline-retries")

    def watched(self, runtest: Callable[[], None]) -> Callable[[], None]:
        """A test's `runtest` for one run."""
        self._failure, self._error, self._retried = None, None, False

        def run() -> None:
            __tracebackhide__ = True
            self._retried |= bool(self._failure or self._error)
            try:
                runtest()
            except (Exception, pytest.fail.Exception) as error:
                self._error = self._error or error
                raise

        return run

    # The innermost wrapper, so that it sees a report before another plugin changes it.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and self._failure is None:
            self._failure = copy.copy(report)
        return report

    def restored(self, reports: list[pytest.TestReport]) -> list[pytest.TestReport]:
        """The run's reports as they would be with no retry."""
        failure, error, self._failure, self._error = self._failure, self._error, None, None
        if not (self._retried and reports) or any(hasattr(report, "wasxfail") for report in reports):
            return reports
        if failure is None and error:
            failure = copy.copy(reports[-1])
            failure.when, failure.outcome, failure.longrepr = "call", "failed", traceback_of(error)
        return [failure, reports[-1]] if failure else reports
