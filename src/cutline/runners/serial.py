"""One call at a time, in the calling thread."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable
from typing import Any, Self

import tenacity

from cutline.runners.calls import Failure, Outcome
from cutline.runners.run import Run
from cutline.study import Ticket


class _Interrupts:
    """Puts off a first Ctrl-C while the study is being written, so that it is never left half changed."""

    def __init__(self) -> None:
        self._allowed = self._due = False
        self._ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )

    def __enter__(self) -> Self:
        if self._ours:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._due and kind is None:
            raise KeyboardInterrupt

    def _handle(self, *_: object) -> None:
        if self._allowed or self._due:
            raise KeyboardInterrupt
        self._due = True

    def allowed_in(self, function: Callable[[Any], Any], argument: Any) -> Any:
        self._allowed = True
        try:
            if self._due:
                raise KeyboardInterrupt
            return function(argument)
        finally:
            self._allowed = False


def measure_in_turn(run: Run, measure: Callable[..., Any], retry: dict[str, Any] | None) -> None:
    def attempt(ticket: Ticket) -> Outcome:
        try:
            value = measure(*run.arguments(ticket))
        except Exception as error:
            return Failure.of(error)
        return run.judge(ticket, value)

    def back_off(seconds: float) -> None:
        time.sleep(seconds)
        if run.pace is not None:
            time.sleep(run.pace.delay())
            run.pace.start()

    call = attempt if retry is None else tenacity.Retrying(sleep=back_off, **retry).wraps(attempt)
    with _Interrupts() as interrupts:
        while True:
            if tickets := run.take(1):
                run.report([(tickets[0], interrupts.allowed_in(call, tickets[0]))])
            elif run.patience is None:
                return
            else:
                interrupts.allowed_in(time.sleep, run.patience)
