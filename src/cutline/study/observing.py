"""From a study's state to what its goal and its kind of value get to read."""

from __future__ import annotations

import functools

import numpy as np

from cutline.storage.store import Store
from cutline.study.billing import expected_costs, given_costs
from cutline.study.entries import Entries
from cutline.study.raters import ratings_of
from cutline.values.observed import Observed


def observe(store: Store, entries: Entries) -> Observed:
    """Its ratings and entries are read when they are first asked for, which must be in this transaction."""
    state, costs = store.state, None
    if state.totals.has_costs:
        costs = expected_costs(state) / (given_costs(state.items)[0] * state.totals.cost_ratio)
    out = np.array(state.tallies.pending, np.int64) * state.settings.samples
    ratings = functools.cache(functools.partial(ratings_of, store))
    observed = Observed(
        state.items, state.evidence(), out, costs, ratings, functools.cache(entries.all), state.settings.seed
    )
    return state.settings.kind.view(observed)
