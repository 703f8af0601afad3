"""From a user's arguments to a study's first state, and to the items that join it later."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.items import MOST_ITEMS, ItemId, Items, checked_ids
from cutline.items.costs import COST, COST_COLUMNS, CostsSpec, cost_columns, costs_vary
from cutline.items.features import feature_columns, fitted_to
from cutline.results.earlier import EarlierSpec, earlier_columns
from cutline.storage.settings import Settings
from cutline.storage.state import Calibration, StudyState, Totals


def item_table(
    items: Iterable[ItemId],
    settings: Settings,
    costs: CostsSpec | None,
    features: Any,
    earlier: EarlierSpec | None,
) -> Items:
    ids, ordered = checked_ids(items), not isinstance(items, (set, frozenset))
    columns = {} if costs is None else cost_columns(costs, ids, settings.systems, ordered=ordered)
    columns |= {} if features is None else feature_columns(features, ids, ordered=ordered)
    columns |= {} if earlier is None else earlier_columns(earlier, ids, settings.question)
    return Items(ids, columns)


def first_state(settings: Settings, items: Items, budget: float) -> StudyState:
    if not len(items):
        raise CutlineError("There are no items. Give at least one id.")
    settings.kind.check(items)
    totals = Totals(0, settings.value_scale.origin, given_items=len(items), has_costs=COST in items.columns)
    totals.calibrations = [list(Calibration()) for _ in range(2 if settings.systems else 1)]
    totals.budget = totals.given_budget = totals.counted("budget", budget)
    settings.goal.check(len(items))
    state = StudyState(settings, "t" + secrets.token_hex(4), totals)
    state.add_items(items)
    return state


def items_to_add(state: StudyState, items: Items) -> Items:
    """Those of these items that the study doesn't have yet, with columns like its own."""
    state.settings.kind.check(items)
    known = state.items.positions
    new = items.take([row for row, item in enumerate(items.ids) if item not in known])
    if len(known) + len(new) > MOST_ITEMS:
        raise CutlineError(f"That would pass the limit of {MOST_ITEMS:,} items. Split the study.")
    if COST in items.columns and not state.totals.has_costs:
        raise CutlineError(
            "This study's budget counts tickets, so its items can't have costs. Leave the costs out, or "
            "start a study with them."
        )
    if not len(new):
        return new
    for name in COST_COLUMNS:
        if name in state.items.columns and name not in new.columns:
            if costs_vary(given := state.items.columns[name]):
                raise CutlineError(
                    f"The study has costs, and {brief(new.ids[0])} has none. Give its cost too."
                )
            new = Items(new.ids, {**new.columns, name: np.full(len(new), given[0])})
    return fitted_to(state.items, new)
