"""Ending commands together with all that they started. Each command leads a session of its own.

Run as a script, this file is a watchdog, which ends them if cutline is killed. It imports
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


class ChildProcesses:
    """Starts commands, and sees that none outlives `close` or this process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leaders: set[int] = set()
        self._closed = False
        self._watchdog = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def start(self, words: list[str]) -> tuple[subprocess.Popen[bytes], float]:
        """The process, and the `perf_counter` at which it was started."""
        with self._lock:
            if self._closed:
                raise OSError("the run is over")
            began = time.perf_counter()
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            self._toggle(process.pid)
        return process, began

    def end(self, process: subprocess.Popen[bytes]) -> None:
        end_sessions([process.pid])
        with self._lock:
            self._toggle(process.pid)

    def _toggle(self, leader: int) -> None:
        self._leaders ^= {leader}
        if self._watchdog.stdin is not None and not self._closed:
            with contextlib.suppress(BrokenPipeError):
                self._watchdog.stdin.write(b"%d\n" % leader)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            leaders = set(self._leaders)
        end_sessions(leaders)
        self._watchdog.kill()
        self._watchdog.communicate()


def end_sessions(leaders: Collection[int]) -> None:
    if not (members := _members(leaders)):
        return
    _send(members, signal.SIGTERM)
    _wait(members)
    for leader in leaders:
        # A group's signal also reaches a child that is forked meanwhile.
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
    members |= _members(leaders)
    _send(members, signal.SIGKILL)
    _wait(members)


def _members(leaders: Collection[int]) -> set[psutil.Process]:
    """The members of the sessions, and those of their descendants that have moved to another."""
    members: set[psutil.Process] = set()
    for pid in psutil.pids():
        try:
            if os.getsid(pid) in leaders and (member := psutil.Process(pid)) not in members:
                members.add(member)
                members.update(member.children(recursive=True))
        except (OSError, psutil.Error):
            continue
    return members


def _send(members: set[psutil.Process], number: int) -> None:
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.send_signal(number)


def _wait(members: set[psutil.Process]) -> None:
    """`psutil.wait_procs` would take a child's exit status away from its `Popen`."""
    deadline = time.monotonic() + GRACE
    for member in members:
        with contextlib.suppress(psutil.Error):
            while member.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)


def _watch() -> None:
    """Each leader is named once as it starts and once as it ends. The input closes when cutline dies."""
    leaders: set[int] = set()
    for line in sys.stdin.buffer:
        leaders ^= {int(line)}
    end_sessions(leaders)


if __name__ == "__main__":
    _watch()
