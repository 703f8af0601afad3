"""`cutline compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._study import named_study


def command(
    old: Annotated[
        str,
        typer.Argument(
            metavar="OLD", help="The earlier study's file or URL. Add #NAME to pick one of several."
        ),
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The later one's.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write every item's change to this table."),
    ] = None,
    certainty: Annotated[
        str, typer.Option(metavar="CHANCE", help="Count the changes that are at least this likely.")
    ] = "0.9",
    lower_is_better: options.LowerIsBetter = False,
    json: options.Json = False,
    name: options.Name = "default",
) -> None:
    """Show which items got worse between two studies, which crossed the line, and how sure that is."""
    from cutline.files import write_table
    from cutline.labelling.exporting import check_outputs
    from cutline.results.changes import CHANGE_FIELDS, compare
    from cutline.study import stored_result

    check_outputs(output, None)
    changes = compare(
        stored_result(*named_study(old, name)),
        stored_result(*named_study(new, name)),
        certainty=options.number("certainty", certainty),
        lower_is_better=lower_is_better,
    )
    if output is not None:
        write_table(output, changes.records(), CHANGE_FIELDS)
    options.show(changes, json)
