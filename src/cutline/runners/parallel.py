"""Many calls at once. One event loop serves async functions, threads and executors alike."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import os
import secrets
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import tenacity

from cutline.errors import CutlineError, brief, positive_number, whole_number
from cutline.runners.calls import Failure, Outcome
from cutline.runners.run import Run
from cutline.runners.threads import DaemonThreads
from cutline.study import Ticket

MOST_WORKERS = 10_000
# How long cancelled calls get to clean up.
GRACE = 1.0


def is_async(measure: object) -> bool:
    return inspect.iscoroutinefunction(measure) or inspect.iscoroutinefunction(type(measure).__call__)


@dataclass(frozen=True)
class Crew:
    """Where calls run, how many at once and for how long."""

    workers: int
    executor: Executor | None
    timeout: float | None

    @classmethod
    def parse(cls, measure: object, workers: int | None, executor: Any, timeout: float | None) -> Crew:
        if hasattr(executor, "get_executor"):  # A Dask client, whose own futures are of another kind.
            executor = executor.get_executor()
        if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
            raise CutlineError(
                f"executor must be a concurrent.futures executor or a Dask client, not {brief(executor)}."
            )
        if executor is not None and is_async(measure):
            raise CutlineError("An executor can't run an async function. Leave it out, and set workers.")
        return cls(
            _size(executor) if workers is None else whole_number("workers", workers, most=MOST_WORKERS),
            executor,
            None if timeout is None else positive_number("timeout", timeout),
        )


def _size(executor: Any) -> int:
    """Executors have no public way to tell their size."""
    if executor is None:
        return 1
    if hasattr(client := getattr(executor, "_client", None), "nthreads"):
        size = sum(client.nthreads().values())  # type: ignore[union-attr]
    else:
        size = getattr(executor, "_max_workers", 0)
    return size or os.cpu_count() or 1


def _invoke(measure: Callable[..., Any], arguments: tuple[Any, ...], _unique: str) -> Any:
    """Dask would answer two equal calls with one result, so no two are equal."""
    try:
        return measure(*arguments)
    except StopIteration as error:  # An asyncio future can't hold it.
        raise RuntimeError("measure raised StopIteration") from error


class Parallel:
    """Starts a new call as soon as any ends."""

    def __init__(
        self, run: Run, measure: Callable[..., Any], retry: dict[str, Any] | None, crew: Crew
    ) -> None:
        self._run, self._measure, self._retry, self._crew = run, measure, retry, crew
        self._is_async = is_async(measure)
        self._threads = DaemonThreads()
        self._tasks: set[asyncio.Future[Any]] = set()
        self._outcomes: list[tuple[Ticket, Outcome]] = []
        self._abort: BaseException | None = None
        self._news = asyncio.Event()

    async def measure_all(self) -> None:
        run, in_flight = self._run, 0
        try:
            while self._abort is None:
                self._news.clear()
                in_flight -= self._report()
                for ticket in run.take(self._crew.workers - in_flight):
                    self._spawn(self._settle(ticket))
                    in_flight += 1
                if not in_flight and run.patience is None:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(run.patience if in_flight < self._crew.workers else None):
                        await self._news.wait()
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

    def _report(self) -> int:
        outcomes, self._outcomes = self._outcomes, []
        if outcomes:
            self._run.report(outcomes)
        return len(outcomes)

    def _spawn(self, work: Any) -> asyncio.Future[Any]:
        task: asyncio.Future[Any] = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _settle(self, ticket: Ticket) -> None:
        try:
            if self._retry is None:
                outcome = await self._attempt(ticket)
            else:
                outcome = await tenacity.AsyncRetrying(sleep=self._back_off, **self._retry)(
                    self._attempt, ticket
                )
            self._outcomes.append((ticket, outcome))
        except BaseException as error:
            self._abort = self._abort or error
        self._news.set()

    async def _back_off(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        if (pace := self._run.pace) is not None:
            while delay := pace.delay():
                await asyncio.sleep(delay)
            pace.start()

    async def _attempt(self, ticket: Ticket) -> Outcome:
        # The call is a task of its own, so that a time-out holds even if the call ignores being cancelled.
        submitted = None if self._is_async else self._submit(ticket)
        call = self._spawn(self._call(ticket, submitted))
        try:
            await asyncio.wait([call], timeout=self._crew.timeout)
        except asyncio.CancelledError:
            if not call.done() or call.cancelled():
                raise
        finally:
            if submitted is not None:
                submitted.cancel()
        if not call.done():
            call.cancel()
            return Failure.of(TimeoutError(f"no value after {self._crew.timeout:g} s"))
        value, error = call.result()
        if error is None:
            return self._run.judge(ticket, value)
        if isinstance(error, (Exception, asyncio.CancelledError)):
            return Failure.of(error)
        raise error

    def _submit(self, ticket: Ticket) -> Future[Any]:
        call = functools.partial(_invoke, self._measure, self._run.arguments(ticket), secrets.token_hex(8))
        try:
            return (self._crew.executor or self._threads).submit(call)
        except Exception as error:
            raise CutlineError(
                f"A call could not be handed to a worker ({Failure.of(error).reason}). Check the executor."
            ) from error

    async def _call(self, ticket: Ticket, submitted: Future[Any] | None) -> tuple[Any, BaseException | None]:
        """The value or the error. Raised in a task, a SystemExit or KeyboardInterrupt would end the loop."""
        try:
            if submitted is None:
                return await self._measure(*self._run.arguments(ticket)), None
            value = await asyncio.wrap_future(submitted)
            return (await value if inspect.iscoroutine(value) else value), None
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling():
                raise
            return None, error
