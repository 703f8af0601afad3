"""Putting off a first Ctrl-C, so that a run can store what it has paid for. A second takes effect at once."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable
from typing import Any, Self


class DeferredInterrupt:
    """Within this block, a first Ctrl-C only calls `notify`. It takes effect when the block ends.

    A program's own handler of the signal is left in place.
    """

    def __init__(self, notify: Callable[[], object] = lambda: None) -> None:
        self._notify, self._allowed, self._due = notify, False, False
        self._previous: Any = signal.getsignal(signal.SIGINT)
        owner = getattr(getattr(self._previous, "func", None), "__self__", None)
        self._is_ours = threading.current_thread() is threading.main_thread() and (
            self._previous is signal.default_int_handler or isinstance(owner, asyncio.Runner)
        )

    def __enter__(self) -> Self:
        if self._is_ours:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._is_ours:
            signal.signal(signal.SIGINT, self._previous)
        if self._due and kind is None:
            self._previous(signal.SIGINT, None)

    def _handle(self, *_: object) -> None:
        if self._allowed:
            raise KeyboardInterrupt
        if self._due:
            self._previous(signal.SIGINT, None)
        else:
            self._due = True
            self._notify()

    def allowed_in(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """Call a function in which Ctrl-C is not put off."""
        self._allowed = True
        try:
            if self._due:
                raise KeyboardInterrupt
            return function(argument)
        finally:
            self._allowed = False
