"""Ending commands together with all that they started. Each command leads a session of its own.

Run as a script, this file is the guardian, which does so when cutline is killed and can't. It imports
nothing of cutline, so that it starts quickly.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection

import psutil

# Between SIGTERM and SIGKILL.
GRACE = 1.0


class Children:
    """Starts commands, and sees that none outlives `close` or this process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leaders: set[int] = set()
        self._closed = False
        self._guardian = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def start(self, words: list[str]) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise OSError("the run is over")
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            self._toggle(process.pid)
        return process

    def end(self, process: subprocess.Popen[bytes]) -> None:
        end_sessions([process.pid])
        with self._lock:
            self._toggle(process.pid)

    def _toggle(self, leader: int) -> None:
        self._leaders ^= {leader}
        if self._guardian.stdin is not None and not self._closed:
            with contextlib.suppress(BrokenPipeError):
                self._guardian.stdin.write(b"%d\n" % leader)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            leaders = set(self._leaders)
        end_sessions(leaders)
        self._guardian.kill()
        self._guardian.communicate()


def end_sessions(leaders: Collection[int]) -> None:
    if not (family := _family(leaders)):
        return
    _send(family, signal.SIGTERM)
    _wait(family)
    for leader in leaders:
        # A group's signal also reaches a child that is forked meanwhile.
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
    family |= _family(leaders)
    _send(family, signal.SIGKILL)
    _wait(family)


def _family(leaders: Collection[int]) -> set[psutil.Process]:
    """The members of the sessions, and those of their descendants that have moved to another."""
    family: set[psutil.Process] = set()
    for pid in psutil.pids():
        try:
            if os.getsid(pid) in leaders and (member := psutil.Process(pid)) not in family:
                family.add(member)
                family.update(member.children(recursive=True))
        except (OSError, psutil.Error):
            continue
    return family


def _send(family: set[psutil.Process], number: int) -> None:
    for member in family:
        with contextlib.suppress(psutil.Error):
            member.send_signal(number)


def _wait(family: set[psutil.Process]) -> None:
    """`psutil.wait_procs` would take a child's exit status away from its `Popen`."""
    deadline = time.monotonic() + GRACE
    for member in family:
        with contextlib.suppress(psutil.Error):
            while member.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)


def _guard() -> None:
    """Each leader is named once as it starts and once as it ends. The input closes when cutline dies."""
    leaders: set[int] = set()
    for line in sys.stdin.buffer:
        leaders ^= {int(line)}
    end_sessions(leaders)


if __name__ == "__main__":
    _guard()
