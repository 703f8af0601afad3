"""Daemon threads. With those of `ThreadPoolExecutor`, a hung call would keep Python from exiting."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

T = TypeVar("T")


class DaemonThreads(Executor):
    """Starts every call at once, on an idle thread or a new one: a hung call takes no other's place."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="cutline-worker", daemon=True).start()
        future: Future[T] = Future()
        self._jobs.put((future, functools.partial(contextvars.copy_context().run, fn, *args, **kwargs)))
        return future

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            future, call = job
            finish: Callable[[], object] = future.cancel
            if future.set_running_or_notify_cancel():
                try:
                    finish = functools.partial(future.set_result, call())
                except BaseException as error:
                    finish = functools.partial(future.set_exception, error)
            # Finishing makes the loop submit its next call, which should find this thread idle.
            self._idle.release()
            finish()
        self._jobs.put(None)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Each thread ends after its call. None is waited for."""
        self._jobs.put(None)


def run_on_own_loop(work: Coroutine[Any, Any, None], *, grace: float) -> None:
    """Run a coroutine to its end on a thread of its own. An interrupt cancels it, and waits up to `grace`.

    The calling thread may have a loop already, as in a notebook, and Ctrl-C never lands inside the work.
    """
    stop: Future[None] = Future()
    ended: Future[None] = Future()

    async def main() -> None:
        task = asyncio.ensure_future(work)
        asyncio.wrap_future(stop).add_done_callback(lambda _: task.cancel())
        await task

    def run_loop() -> None:
        # Closing the loop waits for calls that ignore being cancelled, so `ended` is set before that.
        with asyncio.Runner() as runner:
            try:
                runner.run(main())
            except BaseException as error:
                ended.set_exception(error)
            else:
                ended.set_result(None)

    context = contextvars.copy_context()
    try:
        threading.Thread(target=context.run, args=(run_loop,), name="cutline-loop", daemon=True).start()
        while not ended.done():
            # A signal that reaches another thread is seen only when this one wakes.
            with contextlib.suppress(TimeoutError):
                ended.exception(0.1)
    except BaseException:
        stop.set_result(None)
        with contextlib.suppress(TimeoutError):
            ended.exception(grace)
        raise
    ended.result()
