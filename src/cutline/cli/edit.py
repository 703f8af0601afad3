"""`cutline edit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._columns import Columns, reading_items
from cutline.cli._study import StudyArgument, named_study

_Texts = list[str] | None


@reading_items
def command(
    study: StudyArgument,
    add_budget: Annotated[
        str | None, typer.Option(metavar="N", help="Raise the budget by this much.")
    ] = None,
    add_items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add this file's items, and keep its columns.")
    ] = None,
    pause: Annotated[_Texts, typer.Option(metavar="ITEM", help="Stop asking for this item.")] = None,
    resume: Annotated[
        _Texts, typer.Option(metavar="ITEM", help="Take up an item paused or set aside.")
    ] = None,
    forget: Annotated[_Texts, typer.Option(metavar="ITEM", help="Let this item start afresh.")] = None,
    retract: Annotated[
        _Texts, typer.Option(metavar="TICKET", help="Take back a result. It stays spent.")
    ] = None,
    retract_note: Annotated[
        _Texts, typer.Option(metavar="NOTE", help="Take back every result with this note.")
    ] = None,
    retract_rater: Annotated[
        _Texts, typer.Option(metavar="RATER", help="Take back every result of this rater.")
    ] = None,
    release: Annotated[
        _Texts, typer.Option(metavar="TICKET", help="Return an open ticket to the budget; or 'all' of them.")
    ] = None,
    name: options.Name = "default",
    *,
    columns: Columns,
) -> None:
    """Change a study that is under way. Options that name an item, a ticket, a note or a rater can repeat."""
    from cutline.files import read_items
    from cutline.labelling.editing import edit
    from cutline.labelling.items import feature_names
    from cutline.study import open_without_policy

    with open_without_policy(*named_study(study, name)) as opened:
        changes = edit(
            opened,
            budget=None if add_budget is None else options.amount("--add-budget", add_budget),
            items=None if add_items is None else read_items(add_items, columns, feature_names(opened)),
            pause=pause or (),
            resume=resume or (),
            forget=forget or (),
            retract=retract or (),
            retract_notes=retract_note or (),
            retract_raters=retract_rater or (),
            release=release or (),
        )
    print(changes)
