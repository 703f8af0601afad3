"""Options that describe the items to simulate: their true means, and what their tickets cost."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cutline.cli._options import item_costs, number
from cutline.errors import CutlineError

if TYPE_CHECKING:
    from cutline.arrays import Floats
    from cutline.items import ItemId
    from cutline.simulation.pricing import Pricing

Means = Annotated[str | None, typer.Option(metavar="X,Y,…", help="The items' true means.")]
MeansFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with the column mean, and maybe sd.")
]
Sd = Annotated[
    str | None, typer.Option(metavar="X", help="Make the items normal, with this standard deviation.")
]


def only_one(**sources: object) -> None:
    """Each keyword is a way to give the items, as a user types it."""
    if sum(value is not None for value in sources.values()) != 1:
        raise CutlineError(f"Give the items in exactly one way: {', '.join(sources)}.")


def read(means: str | None, file: Path | None, sd: str | None) -> tuple[list[float], list[float] | None]:
    """The means, and the standard deviations if the items are normal."""
    from cutline.files.items import read_means

    common = None if sd is None else [number("sd", sd)]
    if file is None:
        return [number("means", part) for part in (means or "").replace(",", " ").split()], common
    centres, deviations = read_means(file, normal=sd is not None)
    if common and deviations:
        raise CutlineError(f"{file} has a column sd, so leave out --sd.")
    return centres, common or deviations


def pricing_for(ids: Sequence[ItemId], column: Floats | None, costs: str | None, samples: int) -> Pricing:
    from cutline.items.costs import cost_column
    from cutline.simulation.pricing import Pricing

    given = item_costs(None if costs is None else number("costs", costs), column)
    return Pricing.of(None if given is None else cost_column(given, ids), samples)
