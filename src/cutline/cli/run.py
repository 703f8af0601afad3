"""`cutline run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutline.cli import INTERRUPTED
from cutline.cli import _options as options
from cutline.cli._columns import Columns, reading_items
from cutline.cli._study import with_item_columns, with_settings
from cutline.errors import CutlineError, brief, warn

if TYPE_CHECKING:
    from cutline.results.result import Result


@with_settings
@reading_items
def command(
    items: Annotated[
        Path,
        typer.Argument(metavar="ITEMS", help="A file with an id a line, or a table with an item column."),
    ],
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="-- COMMAND",
            help="{} becomes the id, {system} the system, {HEADING} a cell, and {repeat} a count from 0.",
        ),
    ],
    *,
    settings: dict[str, Any],
    workers: options.Workers = 1,
    study: Annotated[
        str | None,
        typer.Option(
            "--study", metavar="STUDY", help="A file or database URL to keep the study in, and resume."
        ),
    ] = None,
    output: options.VerdictsFile = None,
    json: options.Json = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="End a call after this long. It has failed.")
    ] = None,
    retries: Annotated[int, typer.Option(metavar="N", help="More tries for a failed call.")] = 0,
    rate_limit: Annotated[
        float | None, typer.Option(metavar="X", help="Start at most this many calls a second.")
    ] = None,
    keep_output: Annotated[
        bool,
        typer.Option("--keep-output", help="Keep what each call prints as its note, for `cutline show`."),
    ] = False,
    cost_seconds: Annotated[
        bool, typer.Option("--cost-seconds", help="A call costs the seconds it takes; the budget is seconds.")
    ] = False,
    timed: Annotated[
        bool,
        typer.Option("--time", help="The value is the seconds that the command takes, on scale positive."),
    ] = False,
    warmup: Annotated[
        int, typer.Option(metavar="N", help="Run each item's command N times first, without a value.")
    ] = 0,
    accept_jumps: Annotated[
        bool, typer.Option("--accept-jumps", help="Go on when the values of many items jump at once.")
    ] = False,
    columns: Columns,
) -> None:
    """Classify items by running a command on them.

    On the binary scale, exit status 0 is a yes, 125 to 127 are failures, and others a no.
    On other scales the last line is the value. With --samples, the last lines are the values.
    """
    from cutline.files import check_writable, read_items
    from cutline.runners.command import Terminated, classify_by_command

    found = read_items(items, columns)
    if keep_output and study is None:
        raise CutlineError("--keep-output keeps notes in a stored study. Give --study too.")
    if output is not None:
        check_writable(output)
        if output.exists() and output.samefile(items):
            raise CutlineError(f"The verdicts would overwrite the items in {items}. Give -o another name.")
    try:
        result = classify_by_command(
            words,
            found.ids,
            found.columns,
            workers=workers,
            storage=study,
            timeout=timeout,
            retries=retries,
            accept_jumps=accept_jumps,
            rate_limit=rate_limit,
            keep_output=keep_output,
            cost_seconds=cost_seconds,
            timed=timed,
            warmup=warmup,
            **with_item_columns(settings, found),
        )
    except (CutlineError, KeyboardInterrupt) as stop:
        if (known := getattr(stop, "result", None)) is not None:
            if len(known.unmeasured) < len(known):
                _show(known, json, output, settings["failure_value"])
            elif json:
                _show(known, json, None, None)
            for warning in (*getattr(stop, "__notes__", ()), *known.warnings):
                warn(warning)
        for ticket, unsaved in getattr(stop, "unsaved", ()):
            warn(f"Not stored: ticket {ticket.id}, item {brief(ticket.item)}, value {unsaved.value}")
        if isinstance(stop, CutlineError):
            raise
        typer.echo("Interrupted." + (" The same command resumes." if study else ""), err=True)
        raise typer.Exit(128 + stop.number if isinstance(stop, Terminated) else INTERRUPTED) from None
    _show(result, json, output, settings["failure_value"])


def _show(result: Result, json: bool, output: Path | None, failure_value: float | None) -> None:
    """Neither a full disk nor a closed terminal may cost the other copy."""
    from cutline.files import write_table

    try:
        if output is not None and output.suffix.lower() == ".md":
            from cutline.report.writing import write_summary

            write_summary(result, output, failure_value)
        elif output is not None:
            write_table(output, result.records())
    finally:
        options.show(result, json)
