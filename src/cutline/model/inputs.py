"""From the items' columns to the terms of a regression: blocks of inputs, each with a variance to learn."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.items import Column, Items
from cutline.items.features import earlier_of, features_of, given_name
from cutline.model.noise import Noise
from cutline.scales import Scale

Rows: TypeAlias = Ints | slice
Matrix: TypeAlias = NDArray[np.floating[Any]]

SAMPLE = 3000
_RANK_KNOTS, _STEPS_A_KNOT = 33, 256
# With more numeric columns than this they are an embedding, and none gets a curve of its own.
_MOST_CURVES = 24
# A curve is a sum of cosines of the rank: their half-waves, and their usual heights.
_WAVES = np.array([[1, 0.8], [2, 0.9], [3, 0.6], [4, 0.4]])
# One text column may have any number of groups. The others share this many inputs, for their largest.
_MOST_GROUP_INPUTS, _FEW_GROUPS = 256, 8


class Term(NamedTuple):
    """`values(rows)` has shape (inputs, rows). Each of `bands` starts a block of inputs with one variance.

    A block's squares add up to about 1. Blocks of one `family` are expected to matter about equally.
    """

    family: Literal["level", "slope", "curve", "groups", "surface"]
    feature: str
    values: Callable[[Rows], Matrix]
    bands: tuple[int, ...] = (0,)


@dataclass
class Inputs:
    """`groups` numbers each item's group in the text column that has the most, named `grouped_by`.

    `coordinates` place the items in a space over which their means may vary smoothly.
    """

    items: int
    terms: list[Term]
    coordinates: dict[str, Callable[[Rows], Matrix]] = field(default_factory=dict)
    groups: Ints | None = None
    grouped_by: str = ""


_INPUTS: weakref.WeakKeyDictionary[Items, Inputs] = weakref.WeakKeyDictionary()


def inputs_of(items: Items, scale: Scale) -> Inputs:
    """They are made once for a table. An earlier study is one more feature: where it placed the item."""
    if items not in _INPUTS:
        columns, noise = features_of(items), Noise(scale.bounded, scale.units(), 1.0, np.inf)
        for name, (estimate, quantiles) in zip(_earlier_names(items), earlier_of(items), strict=True):
            columns[name] = estimate if quantiles is None else _natural(noise, quantiles[len(quantiles) // 2])
        _INPUTS[items] = inputs_from(columns)
    return _INPUTS[items]


def earlier_quantiles(items: Items, noise: Noise) -> list[Floats]:
    """As natural parameters, for each earlier study that had the same scale."""
    return [_natural(noise, each.quantiles) for each in earlier_of(items) if each.quantiles is not None]


def earlier_doubts(earlier: list[Floats], items: int) -> Floats:
    """An item that an earlier study was unsure of, or lacked, is predicted less well."""
    doubts = np.empty((len(earlier), items))
    for row, quantiles in zip(doubts, earlier, strict=True):
        middle = len(quantiles) // 2
        row[:] = ((quantiles[middle + 1] - quantiles[middle - 1]) / 2) ** 2
        known = ~np.isnan(row)
        row[~known] = row[known].mean() + quantiles[middle, known].var() if known.any() else 0.0
    return doubts


def by_given_name(shares: dict[str, float], items: Items) -> dict[str, float]:
    """The shares of the inputs, added up for each feature as the user gave it, the largest first."""
    totals = dict.fromkeys(map(given_name, [*features_of(items), *_earlier_names(items)]), 0.0)
    for name, share in shares.items():
        totals[given_name(name)] += share
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))


def _earlier_names(items: Items) -> list[str]:
    count, taken = len(earlier_of(items)), features_of(items)
    names = ["earlier study"] if count == 1 else [f"earlier study {k + 1}" for k in range(count)]
    return [f"({name})" if name in taken else name for name in names]


def _natural(noise: Noise, values: Floats) -> Floats:
    return noise.finite_natural(noise.working(values))


def inputs_from(columns: dict[str, Column]) -> Inputs:
    """A column that is constant, or different text for every item, gives none."""
    items = len(next(iter(columns.values())))
    inputs = Inputs(items, [Term("level", "", lambda rows: np.broadcast_to(1.0, (1, items))[:, rows])])
    texts = {name: _group_numbers(column) for name, column in columns.items() if column.dtype == object}
    for name, column in columns.items():
        if name not in texts:
            _add_numbers(inputs, name, column, curved=len(columns) - len(texts) <= _MOST_CURVES)
    sizes = {name: int((np.bincount(groups) > 1).sum()) for name, groups in texts.items()}
    names = sorted((name for name in texts if sizes[name] and texts[name].any()), key=sizes.__getitem__)
    if names and sizes[names[-1]] > 4 * _FEW_GROUPS:
        inputs.grouped_by = names.pop()
        inputs.groups = texts[inputs.grouped_by]
    room = _MOST_GROUP_INPUTS
    for number, name in enumerate(names):
        kept = min(sizes[name], max(room // (len(names) - number), 2))
        room -= kept
        term = Term("groups", name, functools.partial(_indicators, texts[name], kept))
        inputs.terms.append(term)
        if sizes[name] <= _FEW_GROUPS:
            inputs.coordinates[name] = term.values
    return inputs


def sample_of(rows: Ints, size: int = SAMPLE) -> Ints:
    """The same for the same rows, so that a fit repeats."""
    return rows if len(rows) <= size else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def _group_numbers(column: Column) -> Ints:
    """The largest group is 0. Missing text is a group like any other."""
    numbers: dict[object, int] = {}
    groups = np.array([numbers.setdefault(text, len(numbers)) for text in column.tolist()])
    return np.asarray(np.argsort(-np.bincount(groups), kind="stable").argsort()[groups])


def _indicators(groups: Ints, count: int, rows: Rows) -> Matrix:
    return np.asarray(groups[rows] == np.arange(count)[:, None], np.float32)


def _add_numbers(inputs: Inputs, name: str, column: Floats, curved: bool) -> None:
    """Ranks make the unit and wild values harmless. A missing value stands at the middle, with a mark."""
    from scipy.special import ndtri

    missing = np.isnan(column)
    known = column[~missing] if missing.any() else column
    if 0 < len(known) < len(column):
        inputs.terms.append(Term("groups", name, lambda rows: missing[None, rows].astype(np.float32)))
    if not len(known) or known.min() == known.max():
        return
    seen = np.sort(np.r_[known[:: len(known) // SAMPLE + 1], known.min(), known.max()])
    knots = np.unique(seen[np.round(_levels() * (len(seen) - 1)).astype(int)])
    ranks = (np.searchsorted(seen, knots) + np.searchsorted(seen, knots, "right")) / (2 * len(seen))

    # Each item's place among the knots is found once. After that, any function of it is a look-up.
    steps = np.arange(len(knots)) * _STEPS_A_KNOT
    places = np.where(missing, steps[-1] + 1, np.interp(column, knots, steps + 0.5)).astype(np.uint16)
    some = np.interp(seen, knots, steps + 0.5).astype(np.int64)

    def table(heights: Floats) -> Floats:
        fine = np.interp(np.arange(steps[-1] + 1), steps, heights)
        return np.append((fine - fine[some].mean()) / (fine[some].std() or 1.0), 0.0)

    def values(table: Matrix) -> Callable[[Rows], Matrix]:
        compact = np.atleast_2d(table).astype(np.float32)
        return lambda rows: compact.take(places[rows], axis=1)

    rank, score = table(ranks), table(ndtri(ranks))
    inputs.terms.append(Term("slope", name, values(score)))
    inputs.coordinates[name] = values(rank)
    if curved and len(knots) > 3:
        # The mean may well be linear in the values or their logarithms, where those are far from normal.
        for other in map(table, [knots / np.abs(knots).max(), *([np.log(knots)] if knots[0] > 0 else [])]):
            if score[some] @ other[some] < 0.98 * len(some):
                inputs.terms.append(Term("slope", name, values(other)))
        angle = np.pi * (rank / np.sqrt(12) + 0.5)
        inputs.terms.append(Term("curve", name, values(np.cos(angle * _WAVES[:, :1]) * _WAVES[:, 1:])))


@functools.cache
def _levels() -> Floats:
    """The shares of the items that lie under each knot. They crowd at the ends, where scores change fast."""
    return np.asarray((1 - np.cos(np.linspace(0, np.pi, _RANK_KNOTS))) / 2)
