"""Measuring by running a command, with no shell."""

from __future__ import annotations

import contextlib
import math
import os
import selectors
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cutline.errors import CutlineError, brief, positive_number, warn, whole_number
from cutline.items import ItemId
from cutline.masking import masked
from cutline.results.result import Result
from cutline.runners.functions import classify
from cutline.runners.placeholders import Template, has_placeholder
from cutline.runners.printed import last_line, one_value, several_values
from cutline.runners.processes import ChildProcesses
from cutline.runners.threads import DaemonThreads
from cutline.scales import parse_scale
from cutline.study import Measurement, Ticket
from cutline.study.fingerprints import CommandItems

MOST_OUTPUT = 100 * 10**6
LONGEST_LINE = 2**16
# A shell reports a child's death by a signal as 128 plus its number. These four come from outside the child.
_NO_MEASUREMENT = {125: "no measurement", 126: "can't be run", 127: "not found"} | {
    128 + number: f"killed by signal {number}" for number in (1, 2, 9, 15)
}
_LONGEST_POLL = 3600.0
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
    items: Sequence[ItemId],
    columns: Mapping[str, Sequence[str]],
    *,
    keep_output: bool = False,
    cost_seconds: bool = False,
    timed: bool = False,
    warmup: int = 0,
    **options: Any,
) -> Result:
    """`classify`, where a measurement runs `words`, filled in from the item and its cells in `columns`."""
    _check(words)
    if timed and options.get("scale", "binary") == "binary":
        options["scale"] = "positive"
    # The command times itself out, so that it is dead before its retry starts.
    timeout = options.pop("timeout", None)
    rules = _Rules(
        binary=parse_scale(options.get("scale", "binary")).is_yes_no,
        samples=whole_number("samples", options.get("samples", 1)),
        timeout=math.inf if timeout is None else positive_number("timeout", timeout),
        keep_output=keep_output,
        cost_seconds=cost_seconds,
        timed=timed,
        warmup=whole_number("warmup", warmup, least=0),
        systems=options.get("systems") or [None],
    )
    if timed and rules.samples > 1:
        raise CutlineError("--time gives one value a call. Leave out --samples.")
    if cost_seconds and options.get("costs") is None:
        options["costs"] = _FIRST_GUESS
    template = Template(words, columns, has_systems=options.get("systems") is not None)
    data = CommandItems(
        (item, {heading: columns[heading][row] for heading in template.headings} or None)
        for row, item in enumerate(items)
    )
    # A key that has been renewed makes no other command.
    data.command = masked(repr(list(words))) + " --time" * timed
    with _signals_interrupt(), contextlib.closing(ChildProcesses()) as children, DaemonThreads() as threads:
        command = _Command(template, children, rules)
        how = {"pass_ticket": True, "executor": threads, "workers": options.get("workers", 1)}
        result = classify(command, data, **options | how, progress="always")
    if command.last_no and not command.said_yes:
        warn(f"No call exited with status 0. The last: {command.last_no}")
    return result


def _check(words: Sequence[str]) -> None:
    if os.name != "posix":
        raise CutlineError("`cutline run` needs Linux, macOS or WSL. Elsewhere, use cutline.classify.")
    if not words:
        raise CutlineError("There is no command. Give it after --, as in: -- ./check.sh {}")
    program = words[0]
    if shutil.which(program) is None and (" " in program or not has_placeholder(program)):
        if " " in program:
            remedy = "There is no shell: give each word of the command apart, without quotes around them all."
        elif os.path.isfile(program):  # noqa: PTH113 (Path raises on a name that is too long)
            remedy = "To run that file, make it executable and give its path, as in ./check.sh."
        else:
            remedy = "Check its name, and PATH."
        raise CutlineError(f"Can't find the program {brief(masked(program))}. {remedy}")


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
    timed: bool
    warmup: int
    systems: Sequence[str | None]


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
    """The `measure` of a run."""

    def __init__(self, template: Template, children: ChildProcesses, rules: _Rules) -> None:
        self._template, self._children, self._rules = template, children, rules
        self._warming: dict[ItemId, threading.Lock] = {}
        self._warm: set[ItemId] = set()
        self.said_yes = False
        self.last_no = ""

    def __call__(self, cells: Mapping[str, str] | None, *arguments: Any) -> Measurement:
        rules, ticket = self._rules, arguments[-1]
        warm_up = self._warm_up(ticket, cells or {}) if rules.warmup else 0.0
        status, seconds, output, errors = self._execute(
            self._template.filled(ticket, cells or {}, ticket.system)
        )
        note = "\n".join(filter(None, [output.text(), errors.text()])) if rules.keep_output else None
        return Measurement(
            status
            if isinstance(status, Exception)
            else self._value(status, seconds, output, errors.last_line()),
            note or None,
            round(warm_up + seconds, 6) if rules.cost_seconds else None,
        )

    def _warm_up(self, ticket: Ticket, cells: Mapping[str, str]) -> float:
        """Warm both systems before an item's first call, so that nothing comes between a pair's halves."""
        with self._warming.setdefault(ticket.item, threading.Lock()):
            if ticket.item in self._warm:
                return 0.0
            self._warm.add(ticket.item)
            systems = list(self._rules.systems) * self._rules.warmup
            return sum(self._execute(self._template.filled(ticket, cells, system))[1] for system in systems)

    def _execute(self, words: list[str]) -> tuple[int | Exception, float, _Tail, _Tail]:
        """The exit status or what cut the command short, its seconds, its output and its errors."""
        output, errors = _Tail(max(LONGEST_LINE, _ROOM_FOR_VALUE * self._rules.samples)), _Tail(LONGEST_LINE)
        process, began = self._children.start(words)
        with process:
            try:
                ended = _follow(process, output, errors, self._rules.timeout)
                return process.returncode, ended - began, output, errors
            except (CommandFailed, TimeoutError) as error:
                return error, time.perf_counter() - began, output, errors
            finally:
                self._children.end(process)

    def _value(self, status: int, seconds: float, output: _Tail, complaint: str) -> Any:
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
        if rules.timed and not status:
            return round(seconds, 6)
        if status or not output.last_line():
            return CommandFailed((f"exit status {status}" if status else "printed no value") + said)
        if rules.samples == 1:
            return one_value(output.last_line())
        return several_values(output.data, is_cut=output.is_cut, binary=rules.binary)


def _follow(process: subprocess.Popen[bytes], output: _Tail, errors: _Tail, timeout: float) -> float:
    """Read until the command ends, and return when it did. `communicate` would wait for its children too."""
    deadline, ended = time.monotonic() + timeout, list[float]()
    wake, waker = os.pipe()

    def wait() -> None:
        # A blocking wait times the end to within microseconds, which polling doesn't.
        process.wait()
        ended.append(time.perf_counter())
        os.close(waker)

    threading.Thread(target=wait, name="cutline-wait", daemon=True).start()
    with selectors.PollSelector() as selector, os.fdopen(wake, "rb") as wake_pipe:
        for pipe, tail in ((process.stdout, output), (process.stderr, errors), (wake_pipe, _Tail(1))):
            if pipe is not None:
                selector.register(pipe, selectors.EVENT_READ, tail)
        while True:
            has_ended, left = bool(ended), deadline - time.monotonic()
            if not has_ended and left < 0:
                raise TimeoutError(f"no value after {timeout:g} s")
            ready = selector.select(0 if has_ended else min(left, _LONGEST_POLL))
            for key, _ in ready:
                if not (data := os.read(key.fd, 2**20)):
                    selector.unregister(key.fd)
                key.data.add(data)
            if output.size + errors.size > MOST_OUTPUT:
                raise CommandFailed(f"its output is past the limit of {MOST_OUTPUT // 10**6} MB")
            if has_ended and not ready:
                return ended[0]
