"""The kinds of value. `base.py` says what a kind does, and each has a file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cutline.values.base import Kind
from cutline.values.exact import Exact
from cutline.values.exact_pairs import ExactPairs
from cutline.values.medians import Medians
from cutline.values.pair_differences import PairDifferences
from cutline.values.pair_rates import PairRates
from cutline.values.raters import Raters
from cutline.values.repeats import Repeats

# A study has the first kind that its settings ask for.
KINDS: tuple[type[Kind[Any]], ...] = (ExactPairs, Exact, Raters, Medians, PairRates, PairDifferences, Repeats)


def kind_for(settings: Mapping[str, Any]) -> Kind[Any]:
    return next(kind for each in KINDS if (kind := each.of(settings)) is not None)
