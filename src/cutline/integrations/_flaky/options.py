"""The plugin's options, checked."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from cutline.cli._options import count, number
from cutline.errors import CutlineError, brief


@contextmanager
def as_usage_errors() -> Iterator[None]:
    """pytest prints a usage error as one line, and any other as a crash."""
    try:
        yield
    except CutlineError as error:
        raise pytest.UsageError(str(error)) from None


@dataclass(frozen=True)
class Options:
    """`root` is the folder from which the study's ids name the test files."""

    budget: int
    threshold: float
    storage: str | None
    forget: list[str]
    root: Path

    @classmethod
    @as_usage_errors()
    def read(cls, config: pytest.Config) -> Options:
        given, here = config.option, config.invocation_params.dir
        if given.cutline_budget is None or given.cutline_threshold is None:
            raise CutlineError(
                "cutline needs both --cutline-budget and --cutline-threshold, "
                "as in --cutline-budget=5000 --cutline-threshold=98%."
            )
        if config.getoption("dist", "no") != "no" and config.getoption("tx", None):
            raise CutlineError(
                "--cutline-budget runs tests in one process, so it can't be used with pytest-xdist. Add -n0."
            )
        threshold = number("cutline-threshold", given.cutline_threshold)
        if not 0 < threshold < 1:
            raise CutlineError(
                "--cutline-threshold is a pass rate strictly between 0 and 1, such as 0.98 or 98%, "
                f"not {brief(given.cutline_threshold)}."
            )
        storage = given.cutline_study
        if storage is None and given.cutline_forget:
            raise CutlineError("--cutline-forget drops evidence from a study. Name it with --cutline-study.")
        if storage is not None and "://" not in storage:
            # Tests may change the working directory.
            storage = str(here / Path(storage).expanduser())
        # Without a configuration file, pytest's rootdir moves with the paths on the command line.
        root = config.rootpath if config.inipath or given.rootdir else here
        budget = count("--cutline-budget", given.cutline_budget)
        return cls(budget, threshold, storage, given.cutline_forget or [], root)

    def id_of(self, item: pytest.Item) -> str:
        file = Path(os.path.relpath(item.path, self.root)).as_posix()
        return f"{file}::{item.nodeid.partition('::')[2]}"
