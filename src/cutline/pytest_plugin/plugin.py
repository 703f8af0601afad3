"""The pytest plugin's options. Every run of pytest loads this, so the rest waits until it is needed.

It must load beside any version of pytest, also one that is too old for a hunt.
"""

from __future__ import annotations

import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import pluggy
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
_OLDEST_PYTEST, _OLDEST_PLUGGY = (7, 4), (1, 2)


def _version(module: Any) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", module.__version__)[:2]))


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cutline", "finding flaky tests")
    # In a [tool.pytest] table a number stays a number, and pytest checks its type.
    text_or_number: Any = str | int | float if _version(pytest) >= (9, 2) else None
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--cutline-{name}", metavar=metavar, help=text.replace("%", "%%"))
        parser.addini(f"cutline_{name}", text, type=text_or_number, default=None)
    for name, (metavar, text) in _REPEATABLE.items():
        group.addoption(f"--cutline-{name}", metavar=metavar, action="append", help=f"{text} Repeat it.")
    text = "Fail on a flaky test, but change neither the quarantine list nor the study."
    group.addoption("--cutline-read-only", action="store_true", help=text)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A slow conftest.py counts against the time limit. So does Python's start, if pytest is the program."""
    is_program = list(early_config.invocation_params.args) == sys.argv[1:]
    started = time.monotonic() - (time.process_time() if is_program else 0)
    vars(early_config)["_cutline_start"] = _start(early_config, started)


def _start(config: pytest.Config, started: float) -> dict[str, Any]:
    """When and how pytest began, before any conftest.py changed the process."""
    here = not {"", str(config.invocation_params.dir)}.isdisjoint(sys.path)
    return {"started": started, "environment": dict(os.environ), "imports_from_here": here}


def pytest_configure(config: pytest.Config) -> None:
    given = {name: value for name in _OPTIONS if (value := _given(config, name)) is not None}
    for_a_hunt = [name for name in (*_OPTIONS, *_REPEATABLE, "read_only") if name != "quarantine"]
    is_hunt = given.keys() & {"budget", "time"} or any(config.getoption(f"cutline_{n}") for n in for_a_hunt)
    if not (is_hunt or "quarantine" in given) or config.pluginmanager.has_plugin("cutline-trial"):
        return
    if _version(pytest) < _OLDEST_PYTEST or _version(pluggy) < _OLDEST_PLUGGY:
        raise pytest.UsageError(
            "cutline's options need pytest 7.4 and pluggy 1.2, or later. "
            f"This is pytest {pytest.__version__} with pluggy {pluggy.__version__}."
        )
    if is_hunt:
        from cutline.pytest_plugin.options import Options

        start = vars(config).get("_cutline_start") or _start(config, time.monotonic())
        options = Options.read(config, given, **start)
        if not any(config.getoption(name, False) for name in ("collectonly", "setuponly", "setupplan")):
            config.pluginmanager.register(_hunter(config)(config, options), "cutline-hunt")
    else:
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
