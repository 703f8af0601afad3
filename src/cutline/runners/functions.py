"""`classify` and `aclassify`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cutline.items import ItemId
from cutline.results.result import Result
from cutline.runners.interrupts import DeferredInterrupt
from cutline.runners.options import is_async, split
from cutline.runners.parallel import ParallelLoop
from cutline.runners.run import Run
from cutline.runners.serial import measure_in_turn
from cutline.runners.threads import run_on_own_loop

# Seconds after a second Ctrl-C in which to store the results that had arrived.
_TIME_TO_STORE = 10.0


def classify(
    measure: Callable[..., Any], items: Iterable[ItemId] | Mapping[Any, Any], *, budget: float, **options: Any
) -> Result:
    """Spend `budget` on calls of `measure`, to find which items have a mean above `threshold`.

    Args:
        measure: returns a noisy value for an item, a list of up to `samples` values, or either of them in
            a `Measurement`. Raising, None and NaN are failed measurements.
        items: distinct ids; or a mapping from id to the object that `measure` is given.
        budget: how many measurements may be made in all; or with `costs`, an amount in their unit.
        threshold: the line, or a band `(low, high)`.
        systems: two names to compare. The call is then `measure(item, system)`.
        batch: give `measure` a list of up to this many items. It returns a list with an entry for each.
        pass_ticket: give `measure` the ticket too, last. Its `repeat` can seed a simulation.
        progress: False hides the bar that a terminal shows. `"always"` prints lines where there is none.
        workers: how many calls run at once, on threads. The default is 1, or the size of `executor`.
        executor: a `concurrent.futures` executor or a Dask client to make the calls. It is left open.
        rate_limit: the most calls to start in a second, retries included.
        timeout: the seconds after which a call has failed.
        retries: how many more tries a failed measurement gets, after growing waits.
        accept_jumps: go on when the values of many items jump at once, and count those of a halted run.

    Every other keyword is `Study`'s. With `storage`, the same call resumes where the last one stopped.

    Raises:
        Halted: every call fails. Like any exception that ends a run, Ctrl-C too, it has `.result`.
    """
    run = _prepare(measure, items, budget, options)
    how = run.options
    with run.running():
        if how.workers in (None, 1) and how.executor is how.timeout is None and not is_async(measure):
            measure_in_turn(run, measure)
        else:
            loop = ParallelLoop(run, measure)
            with DeferredInterrupt(loop.interrupt):
                run_on_own_loop(loop.measure_all(), grace=_TIME_TO_STORE)
    return run.result


async def aclassify(
    measure: Callable[..., Any], items: Iterable[ItemId] | Mapping[Any, Any], *, budget: float, **options: Any
) -> Result:
    """`classify` on the running event loop, with up to `workers` calls of an async `measure` at once.

    A plain function is called on threads. When the run is cancelled, the `CancelledError` has `.result`.
    """
    run = _prepare(measure, items, budget, options)
    with run.running():
        loop = ParallelLoop(run, measure)
        with DeferredInterrupt(loop.interrupt):
            await loop.measure_all()
        # Under `asyncio.run`, a Ctrl-C that was put off cancels the task, which shows at the next await.
        await asyncio.sleep(0)
    return run.result


def _prepare(measure: Any, items: Any, budget: float, given: Mapping[str, Any]) -> Run:
    """Check everything before the study is opened."""
    options, settings = split({**given, "budget": budget})
    options.check_measure(measure, has_systems=settings.get("systems") is not None)
    return Run(items, settings, options)
