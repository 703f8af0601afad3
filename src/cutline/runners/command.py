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
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cutline.errors import CutlineError, brief, positive_number, warn, whole_number
from cutline.items import ItemId, checked_ids
from cutline.masking import masked
from cutline.results.result import Result
from cutline.runners.functions import classify
from cutline.runners.printed import last_line, one_value, several_values
from cutline.runners.processes import ChildProcesses
from cutline.runners.threads import DaemonThreads
from cutline.scales import parse_scale
from cutline.study import Measurement, Ticket
from cutline.study.fingerprints import CommandItems

MOST_OUTPUT = 100 * 10**6
LONGEST_LINE = 2**16
_PLACEHOLDER = re.compile(r"\{\}|\{repeat\}")
# A shell reports a child's death by a signal as 128 plus its number. These four come from outside the child.
_NO_MEASUREMENT = {125: "no measurement", 126: "can't be run", 127: "not found"} | {
    128 + number: f"killed by signal {number}" for number in (1, 2, 9, 15)
}
_LOOK_EVERY = 0.05
# The seconds that a call is expected to take, until some have been timed.
_FIRST_GUESS = 1.0
# Bytes: of output that one of several values may take, and of each stream that a note keeps.
_ROOM_FOR_VALUE, _KEPT = 32, 45_000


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
    keep_output: bool = False,
    cost_seconds: bool = False,
    **options: Any,
) -> Result:
    """`classify`, where a measurement runs `words` with the id for `{}` and a number for `{repeat}`."""
    _check(words)
    # The command times itself out, so that it is dead before its retry starts.
    timeout = options.pop("timeout", None)
    rules = _Rules(
        binary=parse_scale(options.get("scale", "binary")).is_yes_no,
        samples=whole_number("samples", options.get("samples", 1)),
        timeout=math.inf if timeout is None else positive_number("timeout", timeout),
        keep_output=keep_output,
        cost_seconds=cost_seconds,
    )
    if cost_seconds and options.get("costs") is None:
        options["costs"] = _FIRST_GUESS
    data = CommandItems(dict.fromkeys(checked_ids(items)))
    # A key that has been renewed makes no other command.
    data.command = masked(repr(list(words)))
    with _signals_interrupt(), contextlib.closing(ChildProcesses()) as children, DaemonThreads() as threads:
        command = _Command(words, children, rules)
        options |= {"pass_ticket": True, "executor": threads, "workers": options.get("workers", 1)}
        result = classify(command, data, **options)
    if command.last_no and not command.said_yes:
        warn(f"No call exited with status 0. The last: {command.last_no}")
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
        raise CutlineError(f"Can't find the program {brief(masked(program))}. {remedy}")
    if not any("{}" in word for word in words):
        warn("The command has no {}, so it is not told which item to measure.")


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


class _Rules(NamedTuple):
    binary: bool
    samples: int
    timeout: float
    keep_output: bool
    cost_seconds: bool


class _Tail:
    """The end of what came through a pipe."""

    def __init__(self, room: int) -> None:
        self.data, self.size, self._room = b"", 0, room

    def add(self, data: bytes) -> None:
        self.data, self.size = (self.data + data)[-self._room :], self.size + len(data)

    @property
    def is_cut(self) -> bool:
        return self.size > self._room

    def last_line(self) -> str:
        return last_line(self.data, is_cut=self.is_cut)

    def text(self) -> str:
        return "…" * (self.size > _KEPT) + self.data[-_KEPT:].decode(errors="replace").rstrip()


class _Command:
    def __init__(self, words: Sequence[str], children: ChildProcesses, rules: _Rules) -> None:
        self._words, self._children, self._rules = words, children, rules
        self.said_yes = False
        self.last_no = ""

    def __call__(self, _: object, ticket: Ticket) -> Measurement:
        rules, fills = self._rules, {"{}": str(ticket.item), "{repeat}": str(ticket.repeat)}
        words = [_PLACEHOLDER.sub(lambda found: fills[found[0]], word) for word in self._words]
        output, errors = _Tail(max(LONGEST_LINE, _ROOM_FOR_VALUE * rules.samples)), _Tail(LONGEST_LINE)
        began, value = time.monotonic(), None
        with self._children.start(words) as process:
            try:
                self._follow(process, output, errors)
            except (CommandFailed, TimeoutError) as error:
                value = error
            finally:
                seconds = round(time.monotonic() - began, 6)
                self._children.end(process)
        note = "\n".join(filter(None, [output.text(), errors.text()])) if rules.keep_output else None
        return Measurement(
            value or self._value(process.returncode, output, errors.last_line()),
            note or None,
            seconds if rules.cost_seconds else None,
        )

    def _value(self, status: int, output: _Tail, complaint: str) -> Any:
        """An exception stands for a failed measurement."""
        rules, said = self._rules, complaint and f", after saying {brief(masked(complaint))}"
        if status < 0:
            return CommandFailed(f"killed by signal {-status} ({signal.strsignal(-status)}){said}")
        if status in _NO_MEASUREMENT:
            return CommandFailed(f"exit status {status} ({_NO_MEASUREMENT[status]}){said}")
        if rules.binary and rules.samples == 1:
            if status == 0:
                self.said_yes = True
            elif complaint:
                self.last_no = f"exit status {status}{said}."
            return status == 0
        if status or not output.last_line():
            return CommandFailed((f"exit status {status}" if status else "printed no value") + said)
        if rules.samples == 1:
            return one_value(output.last_line())
        return several_values(output.data, is_cut=output.is_cut, binary=rules.binary)

    def _follow(self, process: subprocess.Popen[bytes], output: _Tail, errors: _Tail) -> None:
        """Wait for the command's end. `communicate` would also wait for whatever inherited its pipes."""
        deadline = time.monotonic() + self._rules.timeout
        with selectors.PollSelector() as selector:
            for pipe, tail in ((process.stdout, output), (process.stderr, errors)):
                if pipe is not None:
                    selector.register(pipe, selectors.EVENT_READ, tail)
            while True:
                ended = process.poll() is not None
                if not ended and time.monotonic() > deadline:
                    raise TimeoutError(f"no value after {self._rules.timeout:g} s")
                if not (ended or selector.get_map()):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_LOOK_EVERY)
                    continue
                ready = selector.select(0 if ended else _LOOK_EVERY)
                for key, _ in ready:
                    if not (data := os.read(key.fd, 2**20)):
                        selector.unregister(key.fd)
                    key.data.add(data)
                if output.size + errors.size > MOST_OUTPUT:
                    raise CommandFailed(f"its output is past the limit of {MOST_OUTPUT // 10**6} MB")
                if ended and not ready:
                    return
