"""One call at a time, in the calling thread."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from cutline.runners.calls import Call
from cutline.runners.outcomes import Outcome, failures
from cutline.runners.run import Run


class _DeferredInterrupt:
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


def measure_in_turn(run: Run, measure: Callable[..., Any]) -> None:
    def make(call: Call) -> list[Outcome]:
        try:
            returned = measure(*run.arguments(call))
        except Exception as error:
            return failures(error, len(call.tickets))
        return run.read(call, returned)

    with _DeferredInterrupt() as interrupt:
        while True:
            if calls := run.take(1):
                run.report([(calls[0], interrupt.allowed_in(make, calls[0]))])
            elif run.wait is None:
                return
            else:
                interrupt.allowed_in(time.sleep, run.wait)
