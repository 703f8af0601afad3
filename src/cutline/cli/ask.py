"""`cutline ask`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._policies import policy_from
from cutline.cli._study import StudyArgument, named_study
from cutline.errors import CutlineError


def command(
    study: StudyArgument,
    size: Annotated[
        str | None, typer.Option("-n", metavar="N", help="How many new tickets to issue.")
    ] = None,
    again: Annotated[bool, typer.Option("--open", help="Issue none: write the open tickets again.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The table to write. Without it, print CSV."),
    ] = None,
    raters: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B,…",
            help="Share the tickets among these raters, none of whom gets an item twice. "
            "With {rater} in -o each has a file; in one workbook, a tab.",
        ),
    ] = None,
    hide: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADING", help="Leave out this column of the items. Repeat it."),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="MODULE:FUNCTION", help="The study's policy, if that is a function of yours."),
    ] = None,
    name: options.Name = "default",
) -> None:
    """Write a batch of the measurements most worth making, with an empty column for their values."""
    from cutline.labelling.sending import send_batch
    from cutline.study import Study

    if again == (size is not None):
        raise CutlineError("Give either -n, for new tickets, or --open, for those that are out.")
    count = None if size is None else options.count("-n", size)
    names = [rater for text in raters or () for rater in text.split(",")]
    storage, name = named_study(study, name)
    with Study.open(storage, name=name, policy=None if policy is None else policy_from(policy)) as opened:
        typer.echo(send_batch(opened, count, output, names, hide or ()), err=not output)
