"""The pytest plugin's options. Every run of pytest loads this, so the rest waits until it is needed."""

from __future__ import annotations

import sys
import time
from pathlib import Path
from typing import Any

import pytest

# Each is given as --cutline-NAME, or as cutline_NAME in pytest's configuration.
_OPTIONS = {
    "threshold": ("RATE", "Fail the tests whose pass rate is below this, such as 0.98 or 98%."),
    "time": ("TIME", "Repeat tests for this long, such as 90s or 10m, most often those in doubt."),
    "budget": ("N", "Run tests N times in all, most often those whose pass rate is in doubt."),
    "study": ("FILE", "Keep the evidence in this file, and add to what is there."),
    "quarantine": ("FILE", "The tests listed here don't fail the build. A hunt keeps the list current."),
    "summary": ("FILE", "Append what a hunt found to this file, as Markdown."),
}
_REPEATABLE = {
    "junit": ("PATH", "Add earlier results to the study from JUnit XML: a file, a folder or a pattern."),
    "forget": ("TEST", "Drop the study's evidence on a test, class, file or folder."),
}
_FILES = ("study", "quarantine", "summary")
_STARTED = pytest.StashKey[float]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cutline", "finding flaky tests")
    # In a [tool.pytest] table a number stays a number, and pytest checks its type.
    text_or_number: Any = str | int | float if pytest.version_tuple >= (9, 2) else None
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--cutline-{name}", metavar=metavar, help=text.replace("%", "%%"))
        parser.addini(f"cutline_{name}", text, type=text_or_number, default=None)
    for name, (metavar, text) in _REPEATABLE.items():
        group.addoption(f"--cutline-{name}", metavar=metavar, action="append", help=f"{text} Repeat it.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A slow conftest.py counts against the time limit. So does Python's start, if pytest is the program."""
    is_program = list(early_config.invocation_params.args) == sys.argv[1:]
    early_config.stash[_STARTED] = time.monotonic() - (time.process_time() if is_program else 0)


def pytest_configure(config: pytest.Config) -> None:
    given = {name: value for name in _OPTIONS if (value := _given(config, name)) is not None}
    for_a_hunt = [name for name in (*_OPTIONS, *_REPEATABLE) if name != "quarantine"]
    typed = any(config.getoption(f"cutline_{name}") for name in for_a_hunt)
    if typed or given.keys() & {"budget", "time"}:
        from cutline.pytest_plugin.options import Options

        options = Options.read(config, given, config.stash.get(_STARTED, time.monotonic()))
        if not any(config.getoption(name, False) for name in ("collectonly", "setuponly", "setupplan")):
            config.pluginmanager.register(_hunter(config)(config, options), "cutline-hunt")
    elif "quarantine" in given:
        from cutline.pytest_plugin.quarantine import OrdinaryRun

        config.pluginmanager.register(OrdinaryRun(config, Path(given["quarantine"])), "cutline-quarantine")


def _given(config: pytest.Config, name: str) -> str | None:
    """An option's text. Paths are made absolute, since tests may change the working directory."""
    value, folder = config.getoption(f"cutline_{name}"), config.invocation_params.dir
    if value is None:
        try:
            value = config.getini(f"cutline_{name}")
        except TypeError as error:
            raise pytest.UsageError(f"{error}. Give one value, in quotes.") from None
        folder = config.inipath.parent if config.inipath else folder
    # An empty value on the command line turns off one in the configuration.
    if value in (None, ""):
        return None
    is_path = name in _FILES and "://" not in str(value)
    return str(folder / Path(str(value)).expanduser() if is_path else value)


def _hunter(config: pytest.Config) -> Any:
    """The plugin for this process's part in a hunt."""
    if hasattr(config, "workerinput"):
        from cutline.pytest_plugin.worker import WorkerLoop

        return WorkerLoop
    if config.getoption("dist", "no") != "no" and config.getoption("tx", None):
        from cutline.pytest_plugin.controller import ControllerLoop

        return ControllerLoop
    from cutline.pytest_plugin.loop import SerialLoop

    return SerialLoop
