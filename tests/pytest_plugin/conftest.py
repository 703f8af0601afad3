import gc
import subprocess
import sys
import textwrap
from collections import Counter
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from cutline.pytest_plugin.store import RunStore

# What a suite's tests use to leave a trace, and to fail on a fixed beat.
PREAMBLE = """
import pytest, unittest

def note(event):
    with open({trace!r}, "a") as file:
        print(event, file=file)

_turns = {{}}

def passes(name, fails_every):
    note(name)
    _turns[name] = _turns.get(name, 0) + 1
    return _turns[name] % fails_every != 0
"""


@dataclass
class Session:
    status: int
    out: str
    events: list

    @property
    def counts(self):
        return Counter(self.events)

    @property
    def below(self):
        rows = self.out.partition("\nBelow ")[2].partition("\n=")[0].splitlines()
        return {row.split()[0] for row in rows if "::" in row.split()[0] and row[0] != " "}


class Suite:
    """A project of test files, on which the real pytest is run in this process."""

    def __init__(self, folder, capfd):
        self.folder, self.trace, self._capfd = folder, folder / "trace.log", capfd

    def write(self, **modules):
        for name, source in modules.items():
            (self.folder / f"{name}.py").write_text(
                PREAMBLE.format(trace=str(self.trace)) + textwrap.dedent(source)
            )

    def pytest(self, *arguments):
        self.trace.write_text("")
        try:
            status = pytest.main(["-p", "cutline", "--import-mode=importlib", *map(str, arguments)])
        finally:
            for name, module in list(sys.modules.items()):
                if module and str(vars(module).get("__file__")).startswith(str(self.folder)):
                    del sys.modules[name]
        return Session(status, "".join(self._capfd.readouterr()), self.trace.read_text().splitlines())

    def apart(self, *arguments):
        """In a process of its own."""
        self.trace.write_text("")
        command = [sys.executable, "-m", "pytest", "-p", "cutline", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        return Session(done.returncode, done.stdout + done.stderr, self.trace.read_text().splitlines())

    def cases(self, file="report.xml"):
        """By name: the properties of each JUnit case, with its tags as "outcome"."""
        found = {}
        for case in ElementTree.parse(self.folder / file).iter("testcase"):
            assert case.get("name") not in found
            properties = {
                each.get("name").removeprefix("cutline_"): each.get("value") for each in case.iter("property")
            }
            tags = {child.tag for child in case} - {"properties"}
            found[case.get("name")] = properties | {"outcome": " ".join(sorted(tags)) or "passed"}
        return found

    def verdicts(self):
        """Of the tests that are found at fault."""
        sound = ("steady", "too few runs", "in doubt", "repaired", "not run", None)
        return {
            name: case["verdict"] for name, case in self.cases().items() if case.get("verdict") not in sound
        }

    def run(self, budget, *arguments):
        return self.pytest(f"--cutline-budget={budget}", "--cutline-threshold=98%", *arguments)


@pytest.fixture
def suite(tmp_path, monkeypatch, capfd):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # A process for each study would take longer than most tests. A run that is `apart` has one.
    monkeypatch.setattr("cutline.pytest_plugin.loop.StoreProcess", lambda _, *given: RunStore(*given))
    # Each run of pytest ends with two full collections, which would search all that earlier tests loaded.
    gc.collect()
    gc.freeze()
    return Suite(folder, capfd)
