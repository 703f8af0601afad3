"""The progress bar."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress import BarColumn, Progress, TimeRemainingColumn

from cutline.wording import amount_text


@contextlib.contextmanager
def progress_bar(budget: float, status: Callable[[], tuple[float, str]]) -> Iterator[None]:
    """A bar on standard error. Its own thread reads `status`, the amount spent and a remark."""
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
