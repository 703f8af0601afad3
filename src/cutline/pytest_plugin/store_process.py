"""The study in a process of its own, out of the tests' reach.

A fixture that freezes the clock, fakes the file system or seeds NumPy may stand for a whole session. The two
pipes to this process are opened before any test runs, so nothing that a test patches comes between.
"""

from __future__ import annotations

import contextlib
import functools
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any, cast

import pytest

from cutline.errors import CutlineError


class StoreProcess:
    """Has the methods of a `RunStore`, and passes each call to one in the other process."""

    def __init__(self, config: pytest.Config, storage: str | None, threshold: float) -> None:
        # In a session of its own it outlives Ctrl-C and SIGTERM, to store what the hunt has found.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._calls = 0
        _send(self._requests, (storage, threshold))
        config.add_cleanup(self._end)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._call, method)

    def _call(self, method: str, *arguments: object) -> Any:
        self._calls += 1
        number, reply = 0, None
        try:
            _send(self._requests, (self._calls, method, arguments))
            # Ctrl-C may have left an earlier reply unread.
            while number != self._calls:
                number, reply = pickle.load(self._replies)
        except (EOFError, OSError):
            raise CutlineError("The process that keeps cutline's study ended unexpectedly.") from None
        if isinstance(reply, CutlineError):
            raise reply
        return reply

    def _end(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self._process.kill()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    from cutline.pytest_plugin.store import RunStore

    store = RunStore(*pickle.load(requests))
    while True:
        number, method, arguments = pickle.load(requests)
        try:
            reply = getattr(store, method)(*arguments)
        except CutlineError as error:
            reply = error
        _send(replies, (number, reply))


if __name__ == "__main__":
    _replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError):
        _serve(sys.stdin.buffer, _replies)
