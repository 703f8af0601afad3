"""Showing progress: a bar on a terminal, or a line now and then in a log."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TypeAlias

from cutline.wording import amount_text

# Gives the amount spent, and a remark. Another thread calls it.
Status: TypeAlias = Callable[[], tuple[float, str]]
# Seconds between lines, which double from the first. CI services end a job that is silent for ten minutes.
FIRST_GAP, _LONGEST_GAP = 10.0, 120.0


def display_for(
    wanted: bool | str,
) -> Callable[[float, Status], contextlib.AbstractContextManager[None]] | None:
    if not wanted or sys.stderr is None:
        return None
    return _bar if sys.stderr.isatty() else _lines if wanted == "always" else None


@contextlib.contextmanager
def _lines(budget: float, status: Status) -> Iterator[None]:
    began, stopped = time.monotonic(), threading.Event()

    def print_lines() -> None:
        gap = FIRST_GAP
        while not stopped.wait(gap):
            (spent, remark), elapsed = status(), timedelta(seconds=round(time.monotonic() - began))
            line = f"Spent {amount_text(spent)} of {amount_text(budget)} after {elapsed}"
            print(f"{line}; {remark}." if remark else f"{line}.", file=sys.stderr, flush=True)
            gap = min(2 * gap, _LONGEST_GAP)

    threading.Thread(target=print_lines, name="cutline-progress", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


@contextlib.contextmanager
def _bar(budget: float, status: Status) -> Iterator[None]:
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    bar = Progress(
        "Measuring",
        BarColumn(bar_width=24),
        "{task.fields[amounts]}",
        TimeRemainingColumn(),
        "{task.description}",
        console=console,
    )
    task = bar.add_task("", total=budget, completed=int(status()[0]), amounts="")

    def draw() -> RenderableType:
        spent, remark = status()
        bar.update(
            task, completed=spent, description=remark, amounts=f"{amount_text(spent)}/{amount_text(budget)}"
        )
        return bar.get_renderable()

    # Rich would move what a measurement prints to the terminal, even if it was meant for a file.
    live = Live(console=console, get_renderable=draw, transient=True, redirect_stdout=sys.stdout.isatty())
    live.start(refresh=True)
    try:
        yield
    finally:
        # The terminal may have closed, and the result still matters.
        with contextlib.suppress(OSError):
            live.stop()
