"""`cutline status`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import GATE_FAILED
from cutline.cli import _options as options
from cutline.cli._study import StudyArgument
from cutline.errors import CutlineWarning


def command(
    study: StudyArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write every verdict to this table.")
    ] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every ticket and its outcome to this table.")
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT", help="Exit 1 unless every item is above, within, below or settled. Repeat it."
        ),
    ] = None,
    json: options.Json = False,
    name: options.Name = "default",
) -> None:
    """Show the verdicts so far, write them to a file, or gate on them."""
    from cutline.jobs.labelling.status import check_outputs, unmet, write_history, write_verdicts
    from cutline.study import open_without_policy

    check_outputs(output, history)
    with open_without_policy(study, name) as opened:
        result = opened.result()
        failures = unmet(result, require or ())
        if output is not None:
            write_verdicts(opened, result, output)
        if history is not None:
            write_history(opened, history)
    if json:
        options.print_json(result.as_dict())
    else:
        print(result)
    for warning in result.warnings:
        warnings.warn(warning, CutlineWarning, stacklevel=1)
    if failures:
        typer.echo("\n".join(failures), err=True)
        raise typer.Exit(GATE_FAILED)
