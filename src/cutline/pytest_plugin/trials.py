"""A trial: chosen tests, in a chosen order, in a fresh process of pytest with the hunt's own options."""

from __future__ import annotations

import contextlib
import os
import pickle
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from cutline.masking import masked
from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.runs import Attempt
from cutline.pytest_plugin.stopping import Stop

# A test's outcomes in one process are a string of these letters.
PASS, FAIL = "P", "F"
LETTERS = {"passed": PASS, "failed": FAIL}
# How long a trial that is told to stop may take to tear its fixtures down.
_SECONDS_TO_STOP = 2.0


def shows_chance(outcomes: str) -> bool:
    """Whether a test both broke and recovered, with nothing else run between.

    State that a test leaves for itself flips its outcome once, or on every run.
    """
    return "PF" in outcomes and "FP" in outcomes and ("PP" in outcomes or "FF" in outcomes)


class Step(NamedTuple):
    """Runs of one test in a row.

    Attributes:
        rebuilt: after how many of the first runs its shared fixtures are rebuilt.
        until: a regular expression. If given, the runs end once their outcomes match it or show chance.
    """

    test: str
    times: int = 1
    rebuilt: int = 0
    until: str = ""

    def is_done(self, outcomes: str) -> bool:
        return bool(self.until and (re.search(self.until, outcomes) or shows_chance(outcomes)))


class Plan(NamedTuple):
    steps: list[Step]
    most_runs: float
    threshold: float


class Trial(NamedTuple):
    """`runs` has each run with its test's id. `problem` says why the process could run nothing."""

    runs: list[tuple[str, Attempt]]
    problem: str = ""

    def outcomes(self, test: str) -> str:
        return "".join(LETTERS.get(run.outcome, "") for id_, run in self.runs if id_ == test)


class Trials:
    """Starts trials one at a time. `seconds_to_start` is what the latest took beside its runs."""

    def __init__(self, config: pytest.Config, options: Options, stop: Stop) -> None:
        self._config, self._options, self._stop = config, options, stop
        self.count, self.seconds_to_start = 0, now() - options.started
        # With one hash seed, the order of a set is no reason for two trials to differ.
        self._hash_seed = {"PYTHONHASHSEED": str(random.SystemRandom().randrange(1, 2**32))}

    def run(self, steps: list[Step], most_runs: float, *, new_hash_seed: bool = False) -> Trial:
        self.count += 1
        start = now()
        with tempfile.TemporaryDirectory(prefix="cutline-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "plan").write_bytes(pickle.dumps(Plan(steps, most_runs, self._options.threshold)))
            self._start_and_wait(
                folder, ({} if new_hash_seed else self._hash_seed) | self._options.environment
            )
            runs = list(self._runs_in(folder / "runs"))
            last_line = (folder / "output").read_text(errors="replace").strip().rpartition("\n")[2]
        self.seconds_to_start = now() - start - sum(run.seconds for _, run in runs)
        return Trial(runs, "" if runs or self._stop.reason else masked(last_line).strip("= "))

    def _start_and_wait(self, folder: Path, environment: dict[str, str]) -> None:
        config = self._config
        # `python -m pytest` can import from the working directory, and `pytest` can't.
        python = [sys.executable, *([] if self._options.imports_from_here else ["-P"]), "-m", "pytest"]
        own = ["-p", "cutline.pytest_plugin.trial_loop", f"--cutline-trial={folder}"]
        if config.pluginmanager.has_plugin("_cov"):
            own.append("--no-cov")
        with (folder / "output").open("wb") as output:
            process = subprocess.Popen(
                [*python, *own, *map(os.fspath, config.invocation_params.args)],
                cwd=config.invocation_params.dir,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            while not (self._stop.reason or _ends(process, 0.05)):
                pass
        finally:
            process.terminate()
            if not _ends(process, _SECONDS_TO_STOP):
                process.kill()
                process.wait()

    def _runs_in(self, path: Path) -> Iterator[tuple[str, Attempt]]:
        """The file has a test's id as each run begins, and the run as it ends."""
        test = None
        with (
            contextlib.suppress(FileNotFoundError, EOFError, pickle.UnpicklingError),
            path.open("rb") as file,
        ):
            while True:
                if isinstance(record := pickle.load(file), str):
                    test = record
                elif test:
                    yield test, record
                    test = None
        if test and not self._stop.reason:
            yield test, Attempt("failed", error="The process crashed while running this test.")


def _ends(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None
