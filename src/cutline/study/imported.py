"""Which of a study's values were imported, so that a result can check them against the study's own."""

from __future__ import annotations

import numpy as np

from cutline.evidence import Evidence
from cutline.study.core import Core
from cutline.study.tickets import ANSWERED
from cutline.verdicts import Imported

# A sample of the items is enough, and keeps a result quick.
_MOST_ITEMS, _MOST_TICKETS = 500, 20_000


def imported_values(core: Core) -> Imported | None:
    """For some items that have values of both kinds."""
    totals, tallies = core.state.totals, core.state.tallies
    if not (
        totals.spent and (totals.has_imports or totals.values > totals.spent * core.state.settings.samples)
    ):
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
