"""`cutline init`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from cutline.cli._columns import Columns, reading_items
from cutline.cli._study import StudyArgument, with_item_columns, with_settings


@with_settings
@reading_items
def command(
    study: StudyArgument,
    items: Annotated[
        Path, typer.Argument(metavar="ITEMS", help="An id a line, or a table whose columns raters will see.")
    ],
    *,
    settings: dict[str, Any],
    columns: Columns,
) -> None:
    """Start a study that is run by files: ask writes a batch, and tell reads the answers."""
    from cutline.files import read_items
    from cutline.labelling.items import add_items
    from cutline.labelling.sending import balance
    from cutline.study import Study
    from cutline.wording import counted

    found = read_items(items, columns)
    with Study(found.ids, storage=study, **with_item_columns(settings, found)) as opened:
        add_items(opened, found)
        print(f"The study has {counted(len(opened.items), 'item')}.\n{balance(opened)}")
