"""`classify` and `aclassify`."""

from __future__ import annotations

import difflib
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, Literal, TypedDict, Unpack

from cutline.errors import CutlineError, brief
from cutline.items import ItemId
from cutline.policies.catalogue import PolicySpec
from cutline.question import ScaleSpec, ThresholdSpec
from cutline.result import Result
from cutline.runners.calls import Pace, retry_rules
from cutline.runners.parallel import Crew, Parallel, is_async
from cutline.runners.run import Run
from cutline.runners.serial import measure_in_turn
from cutline.runners.threads import run_aside
from cutline.study import Study

# Long enough to store the results that had arrived. A second Ctrl-C cuts it short.
_WINDING_DOWN = 10.0


class Options(TypedDict, total=False):
    """The keywords of a run, then those of its `Study`."""

    pass_ticket: bool
    progress: bool
    workers: int | None
    executor: Executor | None
    rate_limit: float | None
    timeout: float | None
    retries: int

    scale: ScaleSpec
    policy: PolicySpec
    seed: int
    storage: str | os.PathLike[str] | None
    name: str
    tolerance: float
    confidence: float
    strict: bool
    until: Literal["budget", "settled"]
    max_per_item: int | None
    failure_value: float | None


def classify(
    measure: Callable[..., Any],
    items: Iterable[ItemId] | Mapping[Any, Any],
    *,
    threshold: ThresholdSpec,
    budget: int,
    **options: Unpack[Options],
) -> Result:
    """Spend `budget` calls of `measure` on finding which items have a mean above `threshold`.

    Args:
        measure: returns one noisy value for an item. Raising, None and NaN are failed measurements.
        items: distinct ids; or a mapping from id to the object that `measure` is given.
        threshold: the line, or a band `(low, high)`.
        budget: how many measurements may be made in all.
        pass_ticket: call `measure(item, ticket)`. The ticket's `repeat` can seed a simulation.
        progress: False hides the bar, which is only ever shown on a terminal.
        workers: how many calls run at once, on threads. The default is 1, or the size of `executor`.
        executor: a `concurrent.futures` executor or a Dask client to make the calls. It is left open.
        rate_limit: the most calls to start in a second, retries included.
        timeout: the seconds after which a call has failed.
        retries: how many more tries a failed call gets, after growing waits. It is charged once.

    Every other keyword is `Study`'s. With `storage`, the same call resumes where the last one stopped.

    Raises:
        Halted: every call fails. Like any exception that ends a run, Ctrl-C too, it has `.result`.
    """
    run, crew, retry = _prepare(measure, items, threshold, budget, options)
    with run.conducted(progress=options.get("progress", True)):
        if crew == Crew(workers=1, executor=None, timeout=None) and not is_async(measure):
            measure_in_turn(run, measure, retry)
        else:
            run_aside(Parallel(run, measure, retry, crew).measure_all(), grace=_WINDING_DOWN)
    return run.result


async def aclassify(
    measure: Callable[..., Any],
    items: Iterable[ItemId] | Mapping[Any, Any],
    *,
    threshold: ThresholdSpec,
    budget: int,
    **options: Unpack[Options],
) -> Result:
    """`classify` on the running event loop, with up to `workers` calls of an async `measure` at once.

    A plain function is called on threads. When the run is cancelled, the `CancelledError` has `.result`.
    """
    run, crew, retry = _prepare(measure, items, threshold, budget, options)
    with run.conducted(progress=options.get("progress", True)):
        await Parallel(run, measure, retry, crew).measure_all()
    return run.result


def _prepare(
    measure: Any, items: Any, threshold: ThresholdSpec, budget: int, options: Options
) -> tuple[Run, Crew, dict[str, Any] | None]:
    """Check everything before the study is opened."""
    known = list(Options.__annotations__)
    for keyword in options:
        if keyword not in known:
            close = difflib.get_close_matches(keyword, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(known)}."
            raise CutlineError(f"There is no option {brief(keyword)}. {hint}")
    pass_ticket, rate_limit = options.get("pass_ticket", False), options.get("rate_limit")
    _check_measure(measure, pass_ticket)
    crew = Crew.parse(measure, options.get("workers"), options.get("executor"), options.get("timeout"))
    retry = retry_rules(options.get("retries", 0))
    pace = None if rate_limit is None else Pace(rate_limit)
    settings = {key: value for key, value in options.items() if key in inspect.signature(Study).parameters}
    settings |= {"threshold": threshold, "budget": budget}
    return Run(items, settings, pass_ticket=pass_ticket, pace=pace), crew, retry


def _check_measure(measure: Any, pass_ticket: bool) -> None:
    if not callable(measure):
        raise CutlineError(f"measure must be a function, not {brief(measure)}. It comes before the items.")
    try:
        signature = inspect.signature(measure, follow_wrapped=False)
    except (TypeError, ValueError):  # Some built-in functions don't tell.
        return
    try:
        signature.bind(*range(2 if pass_ticket else 1))
    except TypeError as error:
        call = "measure(item, ticket)" if pass_ticket else "measure(item), as pass_ticket is not set"
        raise CutlineError(f"measure must accept the call {call}: {error}.") from None
