"""`cutline tell`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._columns import Columns, reading_answers
from cutline.cli._study import StudyArgument, named_study
from cutline.errors import CutlineError


@reading_answers
def command(
    study: StudyArgument,
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULTS...", help="Tables of ticket or item, and value; or logs.")
    ],
    replace: Annotated[bool, typer.Option("--replace", help="The file corrects one told before.")] = False,
    append: Annotated[
        bool, typer.Option("--append", help="Its rows without tickets are new, however alike they look.")
    ] = False,
    free: Annotated[
        bool, typer.Option("--free", help="These are earlier measurements, which cost no budget.")
    ] = False,
    system: Annotated[
        str | None,
        typer.Option("--system", metavar="NAME", help="Which of the study's two systems gave these."),
    ] = None,
    name: options.Name = "default",
    *,
    columns: Columns,
) -> None:
    """Read files of answers: all of them or, on an error, none. Telling one again changes nothing."""
    from cutline.labelling.receiving import receive_files
    from cutline.study import open_without_policy

    if replace and append:
        raise CutlineError("Give --replace or --append, not both.")
    with open_without_policy(*named_study(study, name)) as opened:
        print(
            receive_files(
                opened,
                results,
                columns,
                mode="replace" if replace else "append" if append else None,
                free=free,
                system=system,
            )
        )
