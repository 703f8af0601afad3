"""A study at one moment, as its result and its history show it."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from cutline.model.checks import Imported
from cutline.policies.fits import Fit
from cutline.results.analysis import Analysis
from cutline.results.result import Result
from cutline.results.systems import Comparison
from cutline.results.verdicts import Spending
from cutline.scales.evidence import Evidence
from cutline.storage.tickets import ANSWERED
from cutline.study.billing import billing_warnings
from cutline.study.core import Core
from cutline.study.observing import observe
from cutline.study.remarks import current_remarks
from cutline.study.transactions import HasCore, reads
from cutline.values.observed import Observed, Samples

# To check imported values, a sample of the items is enough, and keeps a result quick.
_MOST_ITEMS, _MOST_TICKETS = 500, 20_000
_UNPAIRED = (
    "Some values came from files or batches, so the systems' values were paired in order. They didn't run "
    "back to back, so a drift of the machine isn't cancelled, and would look like a difference between them."
)


def result_of(study: HasCore) -> Result:
    """The result is worked out after the transaction has ended, so that it keeps no other thread waiting."""
    settings, (observed, spending, fit) = study._core.state.settings, _snapshot(study)
    analysis = Analysis(
        settings.question,
        observed,
        settings.policy,
        goal=settings.goal,
        kind=settings.kind,
        guarantee=settings.assurance,
        memory=fit and fit.memory,
        failing=spending.set_aside,
    )
    if not settings.systems:
        return Result(analysis, spending)
    old, new = settings.systems
    comparison = Comparison(
        (old, new), bool(settings.lower_is_better), settings.value_scale, analysis.question
    )
    return Result(analysis, spending, comparison)


@reads
def _snapshot(study: HasCore) -> tuple[Observed, Spending, Fit | None]:
    core = study._core
    state, tallies, totals = core.state, core.state.tallies, core.state.totals
    failing = np.flatnonzero(tallies.streak).tolist()
    observed = observe(core.store, core.entries)
    may_drift = totals.unpaired and state.settings.paired and not state.settings.value_scale.bounded
    spending = Spending(
        budget=totals.amount(totals.budget),
        spent=totals.amount(totals.spent),
        out=np.array(tallies.pending, np.int64),
        failed=np.array(tallies.failed, np.int64),
        set_aside=[state.items.ids[position] for position in failing if tallies.is_set_aside(position)],
        has_costs=totals.has_costs,
        samples=state.settings.samples,
        remaining=totals.amount(totals.remaining),
        overspent=totals.amount(max(totals.committed - totals.budget, 0)),
        warnings=[*billing_warnings(state), *current_remarks(core), *[_UNPAIRED] * may_drift],
        imported=_imported(core) if observed.kept is None else None,
    )
    ratings = observed.ratings()
    entries = list(map(copy.copy, observed.entries())) if state.settings.kind.reads_entries else []
    samples = Samples([], {}) if state.settings.question.scale.bounded else observed.samples()
    observed = replace(observed, ratings=lambda: ratings, entries=lambda: entries, samples=lambda: samples)
    return observed, spending, state.fit


def _imported(core: Core) -> Imported | None:
    """For some items that have both: the imported values, which a result checks against the study's own."""
    totals, tallies = core.state.totals, core.state.tallies
    if not (totals.spent and totals.has_imports):
        return None
    issued, origin = np.array(tallies.issued), totals.origin or 0.0
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(issued > 1))[:_MOST_ITEMS]
    chosen = chosen[: np.count_nonzero(issued[chosen].cumsum() < _MOST_TICKETS) + 1]
    sums = np.zeros((2, 3, len(chosen)))
    for column, position in enumerate(chosen.tolist()):
        answered = [record for record in core.store.records_of(position) if record.state in ANSWERED]
        for kind, free in zip(sums, (True, False), strict=True):
            values = (
                np.array([value for each in answered if each.free == free for value in each.values]) - origin
            )
            kind[:, column] = len(values), values.sum(), values @ values
    both = (sums[:, 0] > 0).all(axis=0)
    before, own = (
        Evidence(n.astype(np.int64), total, squares, origin) for n, total, squares in sums[:, :, both]
    )
    return Imported(chosen[both], before, own) if both.any() else None
