"""`cutline report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._study import StudyArgument, named_study
from cutline.errors import CutlineError, warn


def command(
    study: StudyArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The .html or .md to write.")
    ],
    name: options.Name = "default",
    since: Annotated[
        str | None,
        typer.Option(metavar="STUDY[#NAME]", help="An earlier study: show which items got worse since."),
    ] = None,
    lower_is_better: options.LowerIsBetter = False,
    no_notes: Annotated[
        bool, typer.Option("--no-notes", help="Leave out the tickets' notes and the reasons for failures.")
    ] = False,
) -> None:
    """Write a report to share: one web page that works offline, or Markdown for a pull request."""
    from cutline.report.writing import write_report

    if lower_is_better and since is None:
        raise CutlineError("--lower-is-better belongs to --since. Add that, with the earlier study.")
    old = None if since is None else named_study(since, "default")
    study, name = named_study(study, name)
    result = write_report(study, name, output, since=old, lower_is_better=lower_is_better, notes=not no_notes)
    for warning in result.warnings:
        warn(warning)
    typer.echo(f"Wrote {output}.", err=True)
