"""Many calls at once. One event loop serves async functions, threads and executors alike."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import math
import os
import secrets
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from cutline.errors import CutlineError, Halted
from cutline.runners.call_errors import describe, portable, without_secrets
from cutline.runners.calls import Call
from cutline.runners.options import is_async
from cutline.runners.outcomes import Outcome, failures
from cutline.runners.run import Run
from cutline.runners.threads import DaemonThreads
from cutline.wording import counted

# Seconds that cancelled calls get to clean up.
GRACE = 1.0
# Seconds. A subprocess may die of Ctrl-C, and its call end, this long before Python handles the signal.
_SIGNAL_DELAY = 0.25
# How long to wait for a free worker when calls that timed out hold them all: this, or ten time-outs.
WAIT_FOR_WORKER = 60.0


def _size(executor: Any) -> int:
    """How many calls it runs at once, or 0 if that is unknown. Executors have no public way to tell."""
    if hasattr(client := getattr(executor, "_client", None), "nthreads"):
        return sum(client.nthreads().values())  # type: ignore[union-attr]
    return getattr(executor, "_max_workers", 0)


def _work_of_subprocesses() -> int:
    """A count that grows whenever a subprocess ends."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _invoke(measure: Callable[..., Any], arguments: tuple[Any, ...], is_remote: bool, _unique: str) -> Any:
    """Dask would answer two equal calls with one result, so `_unique` makes them differ."""
    try:
        returned = measure(*arguments)
    except StopIteration as error:  # An asyncio future can't hold it.
        raise RuntimeError("measure raised StopIteration") from error
    except Exception as error:
        if not is_remote or (stand_in := portable(error)) is error:
            raise
        raise stand_in from None
    return portable(returned) if is_remote else returned


def _back_to_back(measure: Callable[..., Any], *calls: tuple[Any, ...]) -> list[Any]:
    """What each call returned, or the error that it raised."""
    results = []
    for arguments in calls:
        try:
            results.append(measure(*arguments))
        except Exception as error:
            results.append(error)
    return results


class ParallelLoop:
    """Starts a new call as soon as any ends.

    A time-out must not count time in an executor's queue. So no more calls are submitted than it can run,
    counting those that have timed out but can't be stopped.
    """

    def __init__(self, run: Run, measure: Callable[..., Any]) -> None:
        self._run, self._measure, self._is_async = run, measure, is_async(measure)
        self._executor, self._timeout = run.options.executor, run.options.timeout
        size = 1 if self._executor is None else _size(self._executor)
        self._workers = run.options.workers or size or os.cpu_count() or 1
        self._has_queue = self._executor is not None and self._timeout is not None
        if self._has_queue and size:
            self._workers = min(self._workers, size)
        self._threads = DaemonThreads()
        self._is_remote = not isinstance(self._executor or self._threads, (DaemonThreads, ThreadPoolExecutor))
        self._tasks: set[asyncio.Future[Any]] = set()
        self._overdue: set[asyncio.Future[Any]] = set()
        self._ended: list[tuple[Call, list[Outcome]]] = []
        self._in_flight = 0
        self._changed = asyncio.Event()
        # The latest calls that Ctrl-C may have ended, with the times at which they did end.
        self._doubtful: deque[tuple[float, Call]] = deque(maxlen=self._workers)
        self._interrupt: Future[None] = Future()
        self._interrupted_at, self._work_of_subprocesses = -math.inf, _work_of_subprocesses()

    def interrupt(self) -> None:
        """Start no more calls, and end with those that are running. Any thread may call this, once."""
        self._interrupted_at = time.monotonic()
        self._run.stop(KeyboardInterrupt())
        self._interrupt.set_result(None)

    def _on_interrupt(self, _: object) -> None:
        self._report()
        since = self._interrupted_at - _SIGNAL_DELAY
        self._run.retract(
            [ticket for ended, job in self._doubtful if ended > since for ticket in job.tickets]
        )
        if self._in_flight and sys.stderr is not None:
            calls = counted(self._in_flight, "call")
            print(f"Waiting for {calls} to end. Press Ctrl-C again to stop at once.", file=sys.stderr)
        self._changed.set()

    async def measure_all(self) -> None:
        run = self._run
        asyncio.wrap_future(self._interrupt).add_done_callback(self._on_interrupt)
        try:
            if self._has_queue and not run.is_over:
                await self._start_workers()
            while True:
                self._changed.clear()
                self._report()
                workers = self._workers - len(self._overdue)
                if not workers:
                    if run.is_over:
                        return
                    await self._wait_for_worker()
                    continue
                for call in run.take(workers - self._in_flight):
                    self._spawn(self._make(call))
                    self._in_flight += 1
                if not self._in_flight and run.wait is None:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(run.wait if self._in_flight < workers else None):
                        await self._changed.wait()
        finally:
            self._threads.shutdown()
            for task in self._tasks:
                task.cancel()
            try:
                if self._tasks:
                    await asyncio.wait(self._tasks, timeout=GRACE)
            finally:
                self._report()

    async def _start_workers(self) -> None:
        """Let processes start, and import `measure`, before any call is timed. An error will recur."""
        started = [self._submit(callable, (self._measure,)) for _ in range(self._workers)]
        waiting = [self._spawn(self._result(None, future)) for future in started]
        await asyncio.wait(waiting, timeout=WAIT_FOR_WORKER)

    async def _wait_for_worker(self) -> None:
        seconds = max(WAIT_FOR_WORKER, 10 * self._timeout)  # type: ignore[operator]
        try:
            await asyncio.wait_for(self._changed.wait(), seconds)
        except TimeoutError:
            raise Halted(
                f"Halted: for {seconds:g} s, every worker of the executor has been busy with a call that "
                "timed out. An executor can't stop a call, so give measure a time limit of its own."
            ) from None

    def _report(self) -> None:
        ended, self._ended = self._ended, []
        if ended:
            self._run.report(ended)

    def _spawn(self, work: Any) -> asyncio.Future[Any]:
        task: asyncio.Future[Any] = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _make(self, call: Call) -> None:
        # A pair is one job, which keeps it on one worker. Calls that can be timed out singly go in turn.
        in_turn = self._is_async or (self._executor is None and self._timeout is not None)
        ended: list[tuple[Call, list[Outcome]]] = []
        try:
            for job in call.parts() if in_turn else [call]:
                outcomes = await self._outcomes(job)
                if not self._was_cut_short(job, outcomes):
                    by_part = [[each] for each in outcomes] if job.is_pair else [outcomes]
                    ended += zip(job.parts(), by_part, strict=True)
        except BaseException as error:
            self._run.stop(error)
        self._ended += ended
        self._in_flight -= 1
        self._changed.set()

    def _was_cut_short(self, job: Call, outcomes: list[Outcome]) -> bool:
        """Ctrl-C also reaches a pool's workers and a call's subprocesses, whose failures then say nothing."""
        if any(outcome.value or outcome.cost is not None for outcome in outcomes):
            return False
        # A call may well report its subprocess's death as a no. Those of `cutline run` get no Ctrl-C.
        ran_subprocess = _work_of_subprocesses() > self._work_of_subprocesses
        ran_subprocess &= not isinstance(self._executor, DaemonThreads)
        if not (ran_subprocess or all(outcome.error is not None for outcome in outcomes)):
            return False
        now = time.monotonic()
        self._doubtful.append((now, job))
        return now - self._interrupted_at < GRACE

    async def _outcomes(self, call: Call) -> list[Outcome]:
        function, arguments, timeout = self._measure, self._run.arguments(call), self._timeout
        if call.is_pair:
            function, arguments = _back_to_back, (function, *map(self._run.arguments, call.parts()))
            timeout = timeout and 2 * timeout
        submitted = None if self._is_async else self._submit(function, arguments)
        # The call is a task of its own, so that a time-out holds even if the call ignores being cancelled.
        task = self._spawn(self._result(arguments, submitted))
        try:
            await asyncio.wait([task], timeout=timeout)
        except asyncio.CancelledError:
            if submitted is not None:
                submitted.cancel()
            if not task.done() or task.cancelled():
                raise
        if not task.done():
            self._abandon(task)
            return failures(TimeoutError(f"no value after {timeout:g} s"), len(call.tickets))
        value, error = task.result()
        if error is None:
            if call.is_pair:
                return [self._run.read(*half)[0] for half in zip(call.parts(), value, strict=True)]
            return self._run.read(call, value)
        if isinstance(error, (Exception, asyncio.CancelledError)):
            return failures(error, len(call.tickets))
        raise error

    def _abandon(self, task: asyncio.Future[Any]) -> None:
        if self._has_queue:
            self._overdue.add(task)
            task.add_done_callback(self._overdue.discard)
            task.add_done_callback(lambda _: self._changed.set())
        else:
            task.cancel()

    def _submit(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Future[Any]:
        work = functools.partial(_invoke, function, arguments, self._is_remote, secrets.token_hex(8))
        try:
            return (self._executor or self._threads).submit(work)
        except Exception as error:
            raise CutlineError(
                f"A call could not be handed to a worker ({describe(error)}). Check the executor."
            ) from without_secrets(error)

    async def _result(
        self, arguments: Any, submitted: Future[Any] | None
    ) -> tuple[Any, BaseException | None]:
        """The value or the error. Raised in a task, a SystemExit or KeyboardInterrupt would end the loop."""
        try:
            if submitted is None:
                return await self._measure(*arguments), None
            value = await asyncio.wrap_future(submitted)
            if isinstance(value, list) and value and all(map(inspect.iscoroutine, value)):
                return [await half for half in value], None
            return (await value if inspect.iscoroutine(value) else value), None
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling():
                raise
            return None, error
