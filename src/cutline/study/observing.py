"""From a study's state to what its goal and its kind of value get to read."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.scales.evidence import Evidence
from cutline.storage.store import Store
from cutline.storage.tickets import ANSWERED
from cutline.study.billing import expected_costs, given_costs
from cutline.study.entries import Entries
from cutline.study.raters import first_answers, ratings_of
from cutline.values.observed import Observed, Samples

# This much is enough to show the shape of the values, and keeps a large study's result quick.
_MOST_ITEMS, _MOST_VALUES = 300, 50_000


def observe(store: Store, entries: Entries) -> Observed:
    """Its ratings and entries are read when they are first asked for, which must be in this transaction."""
    state, costs = store.state, None
    if state.totals.has_costs:
        costs = expected_costs(state) / (given_costs(state.items)[0] * state.totals.cost_ratio)
    out = np.array(state.tallies.pending, np.int64) * state.settings.samples
    ratings = functools.cache(functools.partial(ratings_of, store))
    sums, seed = state.evidence(), state.settings.seed
    samples = functools.cache(functools.partial(_samples, store, sums))
    observed = Observed(state.items, sums, out, costs, ratings, functools.cache(entries.all), seed)
    observed, kind = replace(observed, samples=samples), state.settings.kind
    view = kind.view(observed)
    if view.kept is None or not state.totals.has_raters or (named := ratings()).independent is None:
        return view
    # A rater's repeats are no new draws, so the guarantees get a view without them.
    first = kind.view(replace(observed, entries=lambda: first_answers(entries.all())))
    return replace(view, first_answers=first, ratings=lambda: replace(named, independent=first.sums))


def _samples(store: Store, sums: Evidence) -> Samples:
    """A normal sample's shape is independent of its variance, so this choice doesn't make it look skewed."""

    def values_of(positions: Ints) -> dict[int, Floats]:
        positions = positions[:_MOST_ITEMS]
        enough = np.count_nonzero(sums.n[positions].cumsum() < _MOST_VALUES) + 1
        histories = {position: store.records_of(position) for position in positions[:enough].tolist()}
        return {
            position: np.array([x for each in history if each.state in ANSWERED for x in each.values])
            for position, history in histories.items()
        }

    drawn = values_of(np.random.default_rng(0).permutation(np.flatnonzero(sums.n)))
    others = np.setdiff1d(np.flatnonzero(sums.n > 1), list(drawn))
    return Samples(list(values_of(others[np.argsort(-sums.scatter[others])]).values()), drawn)
