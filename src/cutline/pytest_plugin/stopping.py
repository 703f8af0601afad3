"""Ending a hunt at its time limit or on SIGTERM, even in the middle of a test."""

from __future__ import annotations

import _thread
import contextlib
import os
import signal
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Literal

from cutline.pytest_plugin.clock import now

TIME_UP, TERMINATED = "the time limit", "SIGTERM"
# A test that swallows the interruption, or a tear-down that hangs, gets another after this many seconds.
_PATIENCE = 1.0


class CutShort(KeyboardInterrupt):
    """pytest, unittest and asyncio all let this kind of exception out of a test."""


class Stop:
    """Once `reason` is set no run should start, and the one in progress is interrupted.

    Whoever runs tests keeps `phase` current. `on_stop` is called from another thread.
    """

    def __init__(self) -> None:
        self.reason: str | None = None
        self.phase: Literal["between", "test", "teardown"] = "between"
        self.on_stop: Callable[[], None] = lambda: None
        self._deadline: float | None = None
        self._closed = self._interrupting = False
        # Unlike an Event, this queue is safe in a signal handler.
        self._wake: SimpleQueue[None] = SimpleQueue()
        self._has_signals = threading.current_thread() is threading.main_thread()
        self._previous = signal.signal(signal.SIGTERM, self._handle) if self._has_signals else None
        self._thread = threading.Thread(target=self._watch, name="cutline-stop", daemon=True)
        self._thread.start()

    def at(self, deadline: float) -> None:
        self._deadline = deadline
        self._wake.put(None)

    def request(self, reason: str) -> None:
        if self.reason is None:
            self.reason = reason
            self._wake.put(None)

    def rearm(self) -> None:
        """A test may have reset the signal. A handler of the suite's own is left to it."""
        if self._has_signals and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._handle)

    def close(self) -> None:
        self._closed = True
        self._wake.put(None)
        self._thread.join()
        if self._has_signals:
            signal.signal(signal.SIGTERM, self._previous or signal.SIG_DFL)

    def _handle(self, *_: object) -> None:
        interrupting, self._interrupting = self._interrupting, False
        if not interrupting:
            self.request(TERMINATED)
        elif self.phase != "between":
            raise CutShort

    def _watch(self) -> None:
        while self.reason is None and not self._closed:
            if self._deadline is not None and now() >= self._deadline:
                self.reason = TIME_UP
            else:
                self._sleep(None if self._deadline is None else self._deadline - now())
        if not self._closed:
            self.on_stop()
        due = {"test": now(), "teardown": now() + _PATIENCE}
        while not self._closed:
            if now() >= due.get(self.phase, float("inf")) and _is_ours(signal.getsignal(signal.SIGTERM)):
                self._interrupt()
                due = dict.fromkeys(due, now() + _PATIENCE)
            self._sleep(0.02)

    def _sleep(self, seconds: float | None) -> None:
        with contextlib.suppress(Empty):
            self._wake.get(timeout=None if seconds is None else max(seconds, 0))

    def _interrupt(self) -> None:
        self._interrupting = True
        if hasattr(signal, "pthread_kill"):
            # Only a real signal wakes a test that sleeps or waits.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        else:
            _thread.interrupt_main(signal.SIGTERM)


def _is_ours(handler: object) -> bool:
    return isinstance(getattr(handler, "__self__", None), Stop)


def _before_fork() -> None:
    if _is_ours(signal.getsignal(signal.SIGTERM)):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})


def _after_fork(*, in_child: bool = False) -> None:
    """A process that a test forks must still die of SIGTERM, even of one that comes as it starts."""
    if _is_ours(signal.getsignal(signal.SIGTERM)):
        if in_child:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=lambda: _after_fork(in_child=True)
    )
