"""The options of a hunt, checked."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import pytest
from pytimeparse2 import parse as parse_duration

from cutline.errors import CutlineError, brief
from cutline.pytest_plugin.quarantine import Quarantine

_LONGEST = 30 * 24 * 3600


@contextmanager
def as_usage_errors() -> Iterator[None]:
    """pytest prints a usage error as one line, and any other as a crash."""
    try:
        yield
    except CutlineError as error:
        raise pytest.UsageError(str(error)) from None


@dataclass(frozen=True)
class Options:
    """A hunt ends after `budget` runs, or `seconds` after `started`, whichever comes first.

    `environment` and `imports_from_here` are how pytest began, and so how a fresh process must.
    """

    threshold: float
    budget: int | None = None
    seconds: float | None = None
    started: float = 0.0
    dist: str = "no"
    storage: str | None = None
    forget: list[str] = field(default_factory=list)
    junit: list[Path] = field(default_factory=list)
    quarantine: Quarantine | None = None
    summary: Path | None = None
    read_only: bool = False
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    imports_from_here: bool = False

    @classmethod
    @as_usage_errors()
    def read(cls, config: pytest.Config, given: dict[str, str], **start: Any) -> Options:
        if "threshold" not in given or not given.keys() & {"budget", "time"}:
            raise CutlineError(
                "cutline needs both --cutline-threshold and one of --cutline-time and --cutline-budget, "
                "as in --cutline-threshold=98% --cutline-time=10m."
            )
        threshold = _number(given["threshold"])
        if not 0 < threshold < 1:
            raise CutlineError(
                "--cutline-threshold is a pass rate strictly between 0 and 1, such as 0.98 or 98%, "
                f"not {brief(given['threshold'])}."
            )
        dist, forget = config.getoption("dist", "no"), config.option.cutline_forget or []
        if dist == "each" and config.getoption("tx"):
            raise CutlineError("--dist=each would mix environments in one study. Hunt in each on its own.")
        if forget and "study" not in given:
            raise CutlineError("--cutline-forget drops evidence from a study. Name it with --cutline-study.")
        files = [given[name] for name in ("study", "quarantine", "summary") if name in given]
        if len(set(map(os.path.realpath, files))) < len(files):
            raise CutlineError("The study, the quarantine list and the summary each need their own file.")
        if (read_only := config.option.cutline_read_only) and forget:
            raise CutlineError("--cutline-forget changes the study, so it can't go with --cutline-read-only.")
        # The study's runs are of other code than a pull request's, which is judged on its own runs.
        storage, quarantine = None if read_only else given.get("study"), given.get("quarantine")
        if not read_only:
            _output("quarantine", quarantine)
            _output("study", None if "://" in (storage or "") else storage)
        here = config.invocation_params.dir
        return cls(
            threshold=threshold,
            budget=_budget(given["budget"]) if "budget" in given else None,
            seconds=seconds(given["time"]) if "time" in given else None,
            dist=dist,
            storage=storage,
            forget=forget,
            junit=[here / Path(name).expanduser() for name in config.option.cutline_junit or []],
            quarantine=Quarantine(Path(quarantine)) if quarantine else None,
            summary=_output("summary", given.get("summary")),
            read_only=read_only,
            **start,
        )

    def is_listed(self, id_: str) -> bool:
        return self.quarantine is not None and id_ in self.quarantine


def _number(text: str) -> float:
    """Read 0.98, 98% or 1e4. Anything else is NaN."""
    try:
        return float(Decimal(text.strip().removesuffix("%")) / (100 if "%" in text else 1))
    except (InvalidOperation, ValueError):
        return math.nan


def _budget(text: str) -> int:
    if "%" in text or not ((runs := _number(text)) >= 1 and runs % 1 == 0):
        raise CutlineError(f"--cutline-budget must be a positive whole number, not {brief(text)}.")
    return int(runs)


def seconds(text: str) -> float:
    """Read 90s, 10m, 1.5h or 1h30m. A bare number is seconds."""
    # To the library 1:30 is 90 seconds, but it may as well mean 90 minutes.
    total = None if ":" in text else parse_duration(text)
    if isinstance(total, int | float) and 0 < total <= _LONGEST:
        return total
    raise CutlineError(
        f"--cutline-time takes a time such as 90s, 10m or 1h30m, up to 720h, not {brief(text)}."
    )


def _output(option: str, name: str | None) -> Path | None:
    """Find out now, and not after the hunt, that a file can't be written."""
    if name is None:
        return None
    path = Path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CutlineError(f"--cutline-{option}: can't make {path.parent}: {error.strerror}.") from None
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise CutlineError(f"--cutline-{option}: can't write {path}. Name a file that may be written.")
    return path
