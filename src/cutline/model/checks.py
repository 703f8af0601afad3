"""Signs in the evidence that a result's numbers can't be taken at their word."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.arrays import Ints
from cutline.model.belief import Belief
from cutline.model.moves import moves
from cutline.model.population import fit_population
from cutline.scales.evidence import Evidence, lacks_repeats

_REPEATS_TO_SUSPECT_A_CACHE = 10
_ITEMS_TO_JUDGE = 10
# A log-likelihood ratio.
_LEAST_DISAGREEMENT = 5.0
ONE_VALUE_EACH = (
    "One value an item can't tell items that differ from items that are noisy, so the chances and the "
    "expected errors may be far off. Measure some items again."
)


class Imported(NamedTuple):
    """For the items at some positions, the values that were imported, and the study's own."""

    positions: Ints
    imported: Evidence
    own: Evidence


def cautions(evidence: Evidence) -> list[str]:
    found = []
    if np.maximum(evidence.n - 1, 0).sum() >= _REPEATS_TO_SUSPECT_A_CACHE and not evidence.scatter.any():
        found.append(
            "Every item gave the same value on every repeat. If the answers are cached or seeded, "
            "repeats show nothing: vary each call by its ticket's repeat number. If one answer is the truth, "
            "as at temperature 0, give exact=True (--exact), which measures an item once."
        )
    if np.count_nonzero(evidence.n) >= _ITEMS_TO_JUDGE and lacks_repeats(evidence.n):
        found.append(ONE_VALUE_EACH)
    return found


def disagreement(belief: Belief, items: int, sample: Imported) -> list[str]:
    """Likelihoods are compared rather than means, which adaptive stopping would set apart."""
    strata, pooled = belief.strata_of(items)[sample.positions], belief.pooled(items)
    kept = moves(belief, strata, sample.imported, pooled, sample.own).fit_if_kept
    # A population that is fitted to both kinds of values would explain some of the disagreement away.
    apart = Belief((fit_population(pooled.question, sample.imported),))
    if (
        moves(apart, 0 * strata, sample.imported, pooled, sample.own).fit_if_moved
        < kept + _LEAST_DISAGREEMENT
    ):
        return []
    return [
        "The imported values disagree with this study's own, so the verdicts, their chances and `settled` "
        "can't be trusted. Import only values of the very same thing. To use those of another model or "
        "time, keep them in their own study and give it as `earlier` (--earlier), which learns how far to "
        "trust them."
    ]
