"""`cutline report`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._study import StudyArgument
from cutline.errors import CutlineWarning


def command(
    study: StudyArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    name: options.Name = "default",
) -> None:
    """Write a report to share: one web page that works offline."""
    from cutline.jobs.report import write_report

    result = write_report(study, name, output)
    for warning in result.warnings:
        warnings.warn(warning, CutlineWarning, stacklevel=1)
    typer.echo(f"Wrote {output}.", err=True)
