"""Many calls at once. One event loop serves async functions, threads and executors alike."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import os
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from cutline.errors import CutlineError, Halted
from cutline.runners.calls import Call
from cutline.runners.options import is_async
from cutline.runners.outcomes import Outcome, describe, failures
from cutline.runners.retries import AskedToWait, seconds_to_wait
from cutline.runners.run import Run
from cutline.runners.threads import DaemonThreads

# Seconds that cancelled calls get to clean up.
GRACE = 1.0
# How long to wait for a free worker when calls that timed out hold them all: this, or ten time-outs.
WAIT_FOR_WORKER = 60.0


def _size(executor: Any) -> int:
    """How many calls it runs at once, or 0 if that is unknown. Executors have no public way to tell."""
    if hasattr(client := getattr(executor, "_client", None), "nthreads"):
        return sum(client.nthreads().values())  # type: ignore[union-attr]
    return getattr(executor, "_max_workers", 0)


def _invoke(measure: Callable[..., Any], arguments: tuple[Any, ...], _unique: str) -> Any:
    """Dask would answer two equal calls with one result, so `_unique` makes them differ."""
    try:
        return measure(*arguments)
    except StopIteration as error:  # An asyncio future can't hold it.
        raise RuntimeError("measure raised StopIteration") from error
    except Exception as error:
        if (seconds := seconds_to_wait(error)) is None:
            raise
        raise AskedToWait(describe(error), seconds) from None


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
        self._tasks: set[asyncio.Future[Any]] = set()
        self._overdue: set[asyncio.Future[Any]] = set()
        self._ended: list[tuple[Call, list[Outcome]]] = []
        self._abort: BaseException | None = None
        self._changed = asyncio.Event()

    async def measure_all(self) -> None:
        run, in_flight = self._run, 0
        try:
            if self._has_queue and not run.is_over:
                await self._start_workers()
            while self._abort is None:
                self._changed.clear()
                in_flight -= self._report()
                workers = self._workers - len(self._overdue)
                if not workers:
                    if run.is_over:
                        return
                    await self._wait_for_worker()
                    continue
                for call in run.take(workers - in_flight):
                    self._spawn(self._make(call))
                    in_flight += 1
                if not in_flight and run.wait is None:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(run.wait if in_flight < workers else None):
                        await self._changed.wait()
            raise self._abort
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

    def _report(self) -> int:
        ended, self._ended = self._ended, []
        if ended:
            self._run.report(ended)
        return len(ended)

    def _spawn(self, work: Any) -> asyncio.Future[Any]:
        task: asyncio.Future[Any] = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _make(self, call: Call) -> None:
        try:
            outcomes = await self._outcomes(call)
            self._ended.append((call, outcomes))
        except BaseException as error:
            self._abort = self._abort or error
        self._changed.set()

    async def _outcomes(self, call: Call) -> list[Outcome]:
        arguments = self._run.arguments(call)
        submitted = None if self._is_async else self._submit(self._measure, arguments)
        # The call is a task of its own, so that a time-out holds even if the call ignores being cancelled.
        task = self._spawn(self._result(arguments, submitted))
        try:
            await asyncio.wait([task], timeout=self._timeout)
        except asyncio.CancelledError:
            if submitted is not None:
                submitted.cancel()
            if not task.done() or task.cancelled():
                raise
        if not task.done():
            self._abandon(task)
            return failures(TimeoutError(f"no value after {self._timeout:g} s"), len(call.tickets))
        value, error = task.result()
        if error is None:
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
        work = functools.partial(_invoke, function, arguments, secrets.token_hex(8))
        try:
            return (self._executor or self._threads).submit(work)
        except Exception as error:
            raise CutlineError(
                f"A call could not be handed to a worker ({describe(error)}). Check the executor."
            ) from error

    async def _result(
        self, arguments: Any, submitted: Future[Any] | None
    ) -> tuple[Any, BaseException | None]:
        """The value or the error. Raised in a task, a SystemExit or KeyboardInterrupt would end the loop."""
        try:
            if submitted is None:
                return await self._measure(*arguments), None
            value = await asyncio.wrap_future(submitted)
            return (await value if inspect.iscoroutine(value) else value), None
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling():
                raise
            return None, error
