"""What tickets are expected to cost, as users give it: the column "cost" of the items."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError, brief, finite_or_none
from cutline.items.table import ItemId

COST = "cost"
# The columns of the first system, or the only one, and of the second.
COST_COLUMNS = (COST, "second system's cost")
LEAST_COST, MOST_COST = 1e-12, 1e15
MOST_SAMPLES = 1_000_000

CostsSpec: TypeAlias = float | Iterable[float] | Mapping[Any, Any]


def checked_amount(name: str, value: object, *, least: float = LEAST_COST) -> float:
    """A cost or a budget, in the unit of the costs."""
    number = finite_or_none(float(value) if isinstance(value, Decimal) and value.is_finite() else value)
    if number is None or number < 0 or (least and not number):
        wanted = "a positive number" if least else "a number, 0 or more"
        raise CutlineError(f"{name} must be {wanted}, not {brief(value)}.")
    if not least <= number <= MOST_COST:
        raise CutlineError(
            f"{name} is {number:g}, outside the limits of {least:g} and {MOST_COST:g}. Use another unit."
        )
    return number


def cost_columns(
    costs: CostsSpec, ids: Sequence[ItemId], systems: Sequence[str] | None, *, ordered: bool
) -> dict[str, Floats]:
    """With two systems, `costs` is for both, or is a mapping from each one's name to its costs."""
    if not systems:
        return {COST: cost_column(costs, ids, ordered=ordered)}
    if not isinstance(costs, Mapping) or not costs.keys() & set(systems).difference(ids):
        return dict.fromkeys(COST_COLUMNS, cost_column(costs, ids, ordered=ordered))
    if costs.keys() != set(systems):
        raise CutlineError(f"costs by system must have the keys {brief(systems)}, not {brief(list(costs))}.")
    columns = (cost_column(costs[name], ids, ordered=ordered) for name in systems)
    return dict(zip(COST_COLUMNS, columns, strict=True))


def cost_column(costs: CostsSpec, ids: Sequence[ItemId], *, ordered: bool = True) -> Floats:
    """One guess for all, a mapping by id, or a cost for each of `ids`, if those came in an order."""
    if isinstance(costs, (str, bytes, set, frozenset)) or hasattr(costs, "columns"):
        raise CutlineError(
            f"costs must be a number, a list, or a mapping from id to cost, not {brief(costs)}."
        )
    if not isinstance(costs, Iterable) or getattr(costs, "ndim", 1) == 0:
        return np.full(len(ids), checked_amount("costs", costs.item() if hasattr(costs, "item") else costs))
    if isinstance(costs, Mapping) or _is_keyed_by(costs, ids):
        by_id = dict(costs.items())  # type: ignore[union-attr]
        given = [by_id.get(item) for item in ids]
    elif not ordered:
        raise CutlineError(
            "The items are a set, which has no order. Give costs as a mapping from id to cost."
        )
    elif len(given := list(islice(costs, len(ids) + 1))) != len(ids):
        count = f"more than {len(ids):,}" if len(given) > len(ids) else f"{len(given):,}"
        raise CutlineError(f"There are {count} costs for {len(ids):,} items. Give one for each item.")
    return np.array(
        [
            cost if type(cost) is float and LEAST_COST <= cost <= MOST_COST else _checked_cost(item, cost)
            for item, cost in zip(ids, given, strict=True)
        ]
    )


def _is_keyed_by(series: Any, ids: Sequence[ItemId]) -> bool:
    """Whether this is a pandas Series whose index holds the ids, rather than the numbers of rows."""
    if not hasattr(series, "keys"):
        return False
    keys = list(series.keys())
    if any(isinstance(key, str) for key in keys):
        return True
    if len(keys) == len(ids) and (keys in (list(ids), list(range(len(ids)))) or set(keys) != set(ids)):
        return False
    if set(keys) >= set(ids):
        raise CutlineError(
            "The index of costs may be the ids, or may number the rows. Give costs.to_dict() to match them "
            "by id, or costs.tolist() to take them in order."
        )
    return False


def _checked_cost(item: ItemId, cost: object) -> float:
    if cost is None or (isinstance(cost, (float, np.floating)) and np.isnan(cost)):
        raise CutlineError(
            f"The cost of item {brief(item)} is missing. Give every item one; a guess will do."
        )
    if finite_or_none(cost) == 0:
        raise CutlineError(
            f"The cost of item {brief(item)} is 0, so no budget would limit it. Give it a small positive "
            "cost, such as the overhead of a call."
        )
    return checked_amount(f"The cost of item {brief(item)}", cost)


def typical_cost(costs: Floats) -> float:
    """The geometric mean. Cheap items get more tickets, which brings a ticket's average cost near it."""
    return float(np.exp(np.log(costs).mean())) if costs_vary(costs) else float(costs[0])


def costs_vary(costs: Floats) -> bool:
    return bool(costs.min() < costs.max())
