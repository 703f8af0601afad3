"""The pytest plugin's options. Every run of pytest loads this, so the rest waits until it is needed."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cutline", "finding flaky tests")
    group.addoption(
        "--cutline-budget",
        metavar="N",
        help="Run tests N times in all, most often those whose pass rate is in doubt.",
    )
    group.addoption(
        "--cutline-threshold",
        metavar="RATE",
        help="Fail the tests whose pass rate is below this, such as 0.98 or 98%%.",
    )
    group.addoption(
        "--cutline-study",
        metavar="FILE",
        help="Keep the evidence in this file, and add to what is there.",
    )
    group.addoption(
        "--cutline-forget",
        metavar="TEST",
        action="append",
        help="Drop the study's evidence on a repaired test, class, file or folder. Repeat it for more.",
    )


def pytest_configure(config: pytest.Config) -> None:
    names = ("budget", "threshold", "study", "forget")
    if any(config.getoption(f"cutline_{name}") is not None for name in names):
        from cutline.integrations._flaky.loop import Loop
        from cutline.integrations._flaky.options import Options

        config.pluginmanager.register(Loop(Options.read(config)), "cutline-loop")
