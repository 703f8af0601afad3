"""The costs and samples of a simulated study, from its options."""

from __future__ import annotations

from collections.abc import Sequence

from cutline.cli import _options as options
from cutline.costs import cost_column
from cutline.items import ItemId
from cutline.question import Floats
from cutline.simulation.pricing import Pricing


def pricing_for(ids: Sequence[ItemId], column: Floats | None, costs: str | None, samples: int) -> Pricing:
    given = options.item_costs(None if costs is None else options.number("costs", costs), column)
    return Pricing.of(None if given is None else cost_column(given, ids), samples)
