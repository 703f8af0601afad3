"""From a user's arguments to a study's first state, and to the items that join it later."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.items import MOST_ITEMS, ItemId, Items, checked_ids
from cutline.items.costs import COST, CostsSpec, cost_column
from cutline.items.features import feature_columns, fitted_to
from cutline.question import Question
from cutline.results.earlier import EarlierSpec, earlier_columns
from cutline.storage.settings import Settings
from cutline.storage.state import StudyState, Totals
from cutline.study.billing import given_costs


def item_table(
    items: Iterable[ItemId],
    question: Question,
    costs: CostsSpec | None,
    features: Any,
    earlier: EarlierSpec | None,
) -> Items:
    ids, ordered = checked_ids(items), not isinstance(items, (set, frozenset))
    columns = {} if costs is None else {COST: cost_column(costs, ids, ordered=ordered)}
    columns |= {} if features is None else feature_columns(features, ids, ordered=ordered)
    columns |= {} if earlier is None else earlier_columns(earlier, ids, question)
    return Items(ids, columns)


def first_state(settings: Settings, items: Items, budget: float) -> StudyState:
    if not len(items):
        raise CutlineError("There are no items. Give at least one id.")
    settings.kind.check(items)
    totals = Totals(0, settings.value_scale.origin, given_items=len(items), has_costs=COST in items.columns)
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
    if state.totals.has_costs and COST not in new.columns:
        guess, vary = given_costs(state.items)
        if vary:
            raise CutlineError(f"The study has costs, and {brief(new.ids[0])} has none. Give its cost too.")
        new = Items(new.ids, {**new.columns, COST: np.full(len(new), guess)})
    return fitted_to(state.items, new)
