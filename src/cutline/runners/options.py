"""The keywords of `classify` that say how calls are made. All others belong to the study."""

from __future__ import annotations

import dataclasses
import difflib
import inspect
from collections.abc import Mapping
from typing import Any, Literal

from cutline.errors import CutlineError, brief, positive_number, whole_number
from cutline.study import Study

MOST_WORKERS, MOST_RETRIES, LARGEST_BATCH = 10_000, 100, 1_000_000


@dataclasses.dataclass
class RunOptions:
    """`classify` describes each."""

    pass_ticket: bool = False
    progress: bool | Literal["always"] = True
    batch: int | None = None
    workers: int | None = None
    executor: Any = None
    rate_limit: float | None = None
    timeout: float | None = None
    retries: int = 0
    accept_jumps: bool = False

    def __post_init__(self) -> None:
        if self.batch is not None:
            self.batch = whole_number("batch", self.batch, most=LARGEST_BATCH)
        if self.workers is not None:
            self.workers = whole_number("workers", self.workers, most=MOST_WORKERS)
        if self.rate_limit is not None:
            self.rate_limit = positive_number("rate_limit", self.rate_limit)
        if self.timeout is not None:
            self.timeout = positive_number("timeout", self.timeout)
        self.retries = whole_number("retries", self.retries, least=0, most=MOST_RETRIES)
        if hasattr(self.executor, "get_executor"):  # A Dask client, whose own futures are of another kind.
            self.executor = self.executor.get_executor()
        executor = self.executor
        if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
            raise CutlineError(
                f"executor must be a concurrent.futures executor or a Dask client, not {brief(executor)}."
            )

    def check_measure(self, measure: Any, *, has_systems: bool) -> None:
        if not callable(measure):
            raise CutlineError(
                f"measure must be a function, not {brief(measure)}. It comes before the items."
            )
        if self.executor is not None and is_async(measure):
            raise CutlineError("An executor can't run an async function. Leave it out, and set workers.")
        try:
            signature = inspect.signature(measure, follow_wrapped=False)
        except (TypeError, ValueError):  # Some built-in functions don't tell.
            return
        s = "" if self.batch is None else "s"
        arguments = [f"item{s}", *["system"] * has_systems, *[f"ticket{s}"] * self.pass_ticket]
        try:
            signature.bind(*arguments)
        except TypeError as error:
            call = f"measure({', '.join(arguments)})" + (
                "" if self.pass_ticket else ", as pass_ticket is not set"
            )
            raise CutlineError(f"measure must accept the call {call}: {error}.") from None


def is_async(measure: object) -> bool:
    return inspect.iscoroutinefunction(measure) or inspect.iscoroutinefunction(type(measure).__call__)


def keywords() -> tuple[list[str], list[str]]:
    """The keywords of a run, and those of its study."""
    of_study = [name for name in inspect.signature(Study).parameters if name != "items"]
    return [field.name for field in dataclasses.fields(RunOptions)], of_study


def split(given: Mapping[str, Any]) -> tuple[RunOptions, dict[str, Any]]:
    """The run's options, and the keywords for `Study`."""
    of_run, of_study = keywords()
    known = of_run + of_study
    for keyword in given:
        if keyword not in known:
            close = difflib.get_close_matches(keyword, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(known)}."
            raise CutlineError(f"There is no option {brief(keyword)}. {hint}")
    options = RunOptions(**{key: value for key, value in given.items() if key in of_run})
    return options, {key: value for key, value in given.items() if key in of_study}
