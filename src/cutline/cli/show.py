"""`cutline show`."""

from __future__ import annotations

from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._study import StudyArgument, named_study


def command(
    study: StudyArgument,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="The item's id.")],
    json: options.Json = False,
    name: options.Name = "default",
) -> None:
    """Show one item's verdict, and its values with their notes, failures first."""
    from cutline.labelling.showing import item_report, item_text
    from cutline.study import open_without_policy

    with open_without_policy(*named_study(study, name)) as opened:
        result, verdict, tickets = item_report(opened, item)
    if json:
        (record,) = (row for row in result.as_dict()["items"] if row["item"] == verdict.item)
        options.print_json({**record, "tickets": tickets})
    else:
        print(item_text(result, verdict, tickets))
