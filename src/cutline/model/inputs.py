"""From the items' columns to the terms of a regression: blocks of inputs, each with a variance to learn."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.items import Column, Items
from cutline.items.features import earlier_of, features_of, given_name
from cutline.model.noise import Noise

Rows: TypeAlias = Ints | slice
Matrix: TypeAlias = NDArray[np.floating[Any]]

# A sample of this many items fixes a variance to a few percent, and a chunk fits the processor's cache.
SAMPLE, _CHUNK = 3000, 8192
# A feature's ranks are interpolated between this many quantiles, in steps that fit 16 bits in all.
_RANK_KNOTS, _STEPS_A_KNOT = 33, 256
# With more numeric columns than this they are taken for an embedding, and none gets a curve of its own.
_MOST_CURVES = 24
# A curve is a sum of cosines of the rank, with these numbers of half-waves.
_WAVES = np.arange(1, 5)[:, None]
# One text column may have any number of groups. The others share this many inputs, for their largest, since
# a fit's time grows as the square of the inputs. Only a column with few groups takes part in interactions.
_MOST_GROUP_INPUTS, _FEW_GROUPS = 256, 8


class Term(NamedTuple):
    """`values(rows)` has shape (inputs, rows). Each of `blocks` starts a block of inputs with one variance.

    A block's squares add up to about 1. Blocks of one `family` are expected to matter about equally.
    """

    family: Literal["level", "slope", "curve", "groups", "interactions"]
    feature: str
    values: Callable[[Rows], Matrix]
    blocks: tuple[int, ...] = (0,)


@dataclass
class Inputs:
    """`groups` numbers each item's group in the text column that has the most, named `grouped_by`.

    `coordinates` place the items in a space over which their means may vary smoothly. `earlier_variances`,
    of shape (studies, K), has each earlier study's posterior variance for each item.
    """

    items: int
    terms: list[Term]
    earlier_variances: Floats
    coordinates: dict[str, Callable[[Rows], Matrix]] = field(default_factory=dict)
    groups: Ints | None = None
    grouped_by: str = ""


_INPUTS: weakref.WeakKeyDictionary[Items, dict[bool, Inputs]] = weakref.WeakKeyDictionary()


def inputs_of(items: Items, noise: Noise) -> Inputs:
    """The terms are made once for a table. An earlier study's median for an item is one more feature."""
    made = _INPUTS.setdefault(items, {})
    if noise.bounded not in made:
        columns = features_of(items)
        for name, (estimate, quantiles) in zip(earlier_names(items), earlier_of(items), strict=True):
            median = estimate if quantiles is None else quantiles[len(quantiles) // 2]
            columns[name] = _natural(noise, median) if noise.bounded and quantiles is not None else median
        made[noise.bounded] = inputs_from(columns)
    variances = [_variance(quantiles) for quantiles in earlier_quantiles(items, noise)]
    return replace(made[noise.bounded], earlier_variances=np.reshape(variances, (-1, len(items))))


def earlier_quantiles(items: Items, noise: Noise) -> list[Floats]:
    """As natural parameters, for each earlier study that had the same scale."""
    return [_natural(noise, each.quantiles) for each in earlier_of(items) if each.quantiles is not None]


def _variance(quantiles: Floats) -> Floats:
    """An item that the earlier study lacked gets the variance of one drawn from it at random."""
    middle = len(quantiles) // 2
    variance: Floats = ((quantiles[middle + 1] - quantiles[middle - 1]) / 2) ** 2
    known = ~np.isnan(variance)
    variance[~known] = variance[known].mean() + quantiles[middle, known].var() if known.any() else 0.0
    return variance


def by_given_name(shares: dict[str, float], items: Items) -> dict[str, float]:
    """The shares of the inputs, added up for each feature as the user gave it, the largest first."""
    totals = dict.fromkeys(map(given_name, [*features_of(items), *earlier_names(items)]), 0.0)
    for name, share in shares.items():
        totals[given_name(name)] += share
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))


def earlier_names(items: Items) -> list[str]:
    count, taken = len(earlier_of(items)), features_of(items)
    names = ["earlier study"] if count == 1 else [f"earlier study {k + 1}" for k in range(count)]
    return [f"({name})" if name in taken else name for name in names]


def _natural(noise: Noise, values: Floats) -> Floats:
    return noise.finite_natural(noise.working(values))


def inputs_from(columns: dict[str, Column]) -> Inputs:
    """A column that is constant, or different text for every item, gives none."""
    items = len(next(iter(columns.values())))
    level = Term("level", "", lambda rows: np.broadcast_to(1.0, (1, items))[:, rows])
    inputs = Inputs(items, [level], np.zeros((0, items)))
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
    """A random sample with a fixed seed, so that the same values always give the same fit."""
    return rows if len(rows) <= size else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]


def _group_numbers(column: Column) -> Ints:
    """The largest group is 0. Missing text is a group like any other."""
    numbers: dict[object, int] = {}
    groups = np.array([numbers.setdefault(text, len(numbers)) for text in column.tolist()])
    return np.asarray(np.argsort(-np.bincount(groups), kind="stable").argsort()[groups])


def _indicators(groups: Ints, count: int, rows: Rows) -> Matrix:
    return np.asarray(groups[rows] == np.arange(count)[:, None], np.float32)


def _add_numbers(inputs: Inputs, name: str, column: Floats, curved: bool) -> None:
    """Ranks make the unit and wild values harmless. A missing value gets the mean, and an indicator."""
    from scipy.special import ndtri

    missing = np.isnan(column)
    known = column[~missing] if missing.any() else column
    if 0 < len(known) < len(column):
        inputs.terms.append(Term("groups", name, lambda rows: missing[None, rows].astype(np.float32)))
    if not len(known) or known.min() == known.max():
        return
    seen = np.sort(np.r_[known[:: len(known) // SAMPLE + 1], known.min(), known.max()])
    # The knots crowd at the ends, where normal scores change fast.
    levels = (1 - np.cos(np.linspace(0, np.pi, _RANK_KNOTS))) / 2
    knots = np.unique(seen[np.round(levels * (len(seen) - 1)).astype(int)])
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
        inputs.terms.append(Term("curve", name, values(np.cos(angle * _WAVES) / np.sqrt(len(_WAVES) / 2))))
