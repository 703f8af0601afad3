"""Measuring by running a command, with no shell."""

from __future__ import annotations

import contextlib
import math
import os
import re
import selectors
import shutil
import signal
import subprocess
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

from cutline.errors import CutlineError, CutlineWarning, brief, positive_number
from cutline.items import ItemId
from cutline.question import Scale, ThresholdSpec
from cutline.result import Result
from cutline.runners.functions import Options, classify
from cutline.runners.processes import Children
from cutline.runners.threads import DaemonThreads
from cutline.study import Ticket

MOST_OUTPUT = 100 * 10**6
LONGEST_LINE = 2**16
_PLACEHOLDER = re.compile(r"\{\}|\{repeat\}")
_LOOK_EVERY = 0.05


class CommandFailed(Exception):
    """A command gave no value."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which end a run as Ctrl-C does."""

    def __init__(self, number: int) -> None:
        self.number = number


def classify_by_command(
    words: Sequence[str],
    items: Iterable[ItemId],
    *,
    threshold: ThresholdSpec,
    budget: int,
    **options: Unpack[Options],
) -> Result:
    """`classify`, where a measurement runs `words` with the id for `{}` and a number for `{repeat}`."""
    _check(words)
    binary = Scale.parse(options.get("scale", "binary")).kind == "binary"
    # The command times itself out, so that it is dead before its retry starts.
    timeout = options.pop("timeout", None)
    seconds = math.inf if timeout is None else positive_number("timeout", timeout)
    with _signals_interrupt(), contextlib.closing(Children()) as children, DaemonThreads() as threads:
        command = _Command(words, children, binary=binary, timeout=seconds)
        options |= {"pass_ticket": True, "executor": threads, "workers": options.get("workers", 1)}
        result = classify(command, items, threshold=threshold, budget=budget, **options)
    if command.last_no and not command.said_yes:
        warnings.warn(f"No call exited with status 0. The last: {command.last_no}", CutlineWarning, 2)
    return result


def _check(words: Sequence[str]) -> None:
    if os.name != "posix":
        raise CutlineError("`cutline run` needs Linux, macOS or WSL. Elsewhere, use cutline.classify.")
    if not words:
        raise CutlineError("There is no command. Give it after --, as in: -- ./check.sh {}")
    program = words[0]
    if shutil.which(program) is None and (" " in program or not _PLACEHOLDER.search(program)):
        if " " in program:
            remedy = "There is no shell: give each word of the command apart, without quotes around them all."
        elif os.path.isfile(program):  # noqa: PTH113 (Path raises on a name that is too long)
            remedy = "To run that file, make it executable and give its path, as in ./check.sh."
        else:
            remedy = "Check its name, and PATH."
        raise CutlineError(f"Can't find the program {brief(program)}. {remedy}")
    if not any("{}" in word for word in words):
        warnings.warn("The command has no {}, so it is not told which item to measure.", CutlineWarning, 3)


@contextlib.contextmanager
def _signals_interrupt() -> Iterator[None]:
    def interrupt(number: int, _: object) -> None:
        # A closing terminal sends SIGHUP twice, and the second must not cut the cleaning up short.
        for each in numbers:
            signal.signal(each, lambda *_: None)
        raise Terminated(number)

    wanted = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    # One that is ignored, as under nohup, stays so.
    numbers = [number for number in wanted if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


class _Command:
    def __init__(self, words: Sequence[str], children: Children, *, binary: bool, timeout: float) -> None:
        self._words, self._children, self._binary, self._timeout = words, children, binary, timeout
        self.said_yes = False
        self.last_no = ""

    def __call__(self, item: ItemId, ticket: Ticket) -> float | str:
        fills = {"{}": str(item), "{repeat}": str(ticket.repeat)}
        words = [_PLACEHOLDER.sub(lambda found: fills[found[0]], word) for word in self._words]
        with self._children.start(words) as process:
            try:
                printed, complaint = map(_last_line, self._follow(process))
            finally:
                self._children.end(process)
        status, said = process.returncode, complaint and f", after saying {brief(complaint)}"
        if status < 0:
            raise CommandFailed(f"killed by signal {-status} ({signal.strsignal(-status)}){said}")
        if self._binary:
            if status == 0:
                self.said_yes = True
            elif complaint:
                self.last_no = f"exit status {status}{said}."
            return status == 0
        if status or not printed:
            raise CommandFailed((f"exit status {status}" if status else "printed no value") + said)
        try:
            return float(printed)
        except ValueError:
            return printed  # The scale refuses it, by name.

    def _follow(self, process: subprocess.Popen[bytes]) -> list[bytes]:
        """Wait for the command's end, and return the ends of its output and its errors.

        `communicate` would keep all of the output, and wait for whatever inherited the pipes.
        """
        deadline, size = time.monotonic() + self._timeout, 0
        tails = {pipe.fileno(): b"" for pipe in (process.stdout, process.stderr) if pipe is not None}
        with selectors.PollSelector() as selector:
            for descriptor in tails:
                selector.register(descriptor, selectors.EVENT_READ)
            while True:
                ended = process.poll() is not None
                if not ended and time.monotonic() > deadline:
                    raise TimeoutError(f"no value after {self._timeout:g} s")
                if not (ended or selector.get_map()):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_LOOK_EVERY)
                    continue
                ready = selector.select(0 if ended else _LOOK_EVERY)
                for key, _ in ready:
                    if not (data := os.read(key.fd, 2**20)):
                        selector.unregister(key.fd)
                    tails[key.fd] = (tails[key.fd] + data)[-LONGEST_LINE:]
                    size += len(data)
                if size > MOST_OUTPUT:
                    raise CommandFailed(f"its output is past the limit of {MOST_OUTPUT // 10**6} MB")
                if ended and not ready:
                    return list(tails.values())


def _last_line(tail: bytes) -> str:
    lines = tail.rstrip().splitlines() or [b""]
    may_be_cut = len(lines) == 1 and len(tail) == LONGEST_LINE
    return "…" * may_be_cut + lines[-1].decode(errors="replace").strip()
