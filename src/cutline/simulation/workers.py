"""Sharing runs out among threads, or over an executor. A run's result depends only on its number."""

from __future__ import annotations

import functools
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from dataclasses import replace

import cloudpickle
import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from cutline.errors import CutlineError
from cutline.policies.catalogue import policy_name
from cutline.simulation.runs import Block, Experiment, run_block

# Blocks are sized to take this long, which keeps the progress bar and Ctrl-C prompt.
_SECONDS_A_BLOCK = 0.2
# An executor's task is about a second of work, so that sending it costs little.
_PULLS_A_TASK = 10**8
_FEWEST_TASKS, _MOST_TASKS = 16, 4096


def on_threads(experiment: Experiment, runs: int, workers: int) -> Generator[tuple[range, Block]]:
    """Kernels release the GIL. Even one worker gets a thread, which leaves this one free to catch Ctrl-C."""
    experiment = replace(experiment, source=experiment.source._replace(stop=np.zeros(1, np.int64)))
    pending: dict[Future[Block], tuple[range, float]] = {}
    # The first run goes alone: it compiles and prepares what the others share.
    given, size, width = 0, 1, 1
    with ThreadPoolExecutor(workers, "cutline") as pool:
        try:
            while pending or given < runs:
                while given < runs and len(pending) < width:
                    numbers = range(given, given + min(size, -((given - runs) // workers)))
                    pending[pool.submit(run_block, experiment, numbers)] = numbers, time.perf_counter()
                    given = numbers.stop
                # Without a timeout, Windows would not deliver Ctrl-C.
                for future in wait(pending, _SECONDS_A_BLOCK, FIRST_COMPLETED).done:
                    numbers, started = pending.pop(future)
                    growth = _SECONDS_A_BLOCK / max(time.perf_counter() - started, _SECONDS_A_BLOCK / 32)
                    size, width = max(int(len(numbers) * growth), 1), workers
                    yield numbers, future.result()
        finally:
            experiment.source.stop[0] = 1


def on_executor(experiment: Experiment, runs: int, executor: Executor) -> Generator[tuple[range, Block]]:
    try:
        # The token keeps a worker from reusing a function compiled for an earlier call: globals may change.
        pickled = cloudpickle.dumps((uuid.uuid4(), experiment))
    except Exception as error:
        raise CutlineError(
            f"The policy {policy_name(experiment.policy)} can't be sent to an executor: {error}. "
            "Have it refer only to numbers and modules, or use workers instead."
        ) from error
    wanted = runs * experiment.budgets[-1] // _PULLS_A_TASK
    tasks = min(max(wanted, _FEWEST_TASKS), _MOST_TASKS, runs)
    pending: dict[Future[Block], range] = {}
    try:
        for task in range(tasks):
            numbers = range(runs * task // tasks, runs * (task + 1) // tasks)
            pending[executor.submit(_run_pickled, pickled, numbers)] = numbers
        for future in as_completed(pending):
            yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()


def _run_pickled(pickled: bytes, runs: range) -> Block:
    return run_block(_unpickled(pickled), runs)


@functools.lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Experiment:
    experiment: Experiment = cloudpickle.loads(pickled)[1]
    return experiment


@contextmanager
def bar(label: str, total: int, *, shown: bool = True) -> Iterator[Callable[[int], object]]:
    """Give the function that advances a progress bar. It shows only on a terminal, and leaves no trace."""
    if not shown:
        yield lambda count: None
        return
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        yield functools.partial(progress.advance, progress.add_task(escape(label), total=total))
