"""What a user knows about the items beforehand, as columns of their table: features and earlier studies."""

from __future__ import annotations

import datetime
import re
from collections.abc import Collection, Mapping, Set
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError, brief, warn
from cutline.items.matching import rows_by_id, rows_of
from cutline.items.table import Column, ItemId, Items
from cutline.scales import LARGEST_VALUE

MOST_FEATURES = 1024
# An earlier study's posterior for an item is kept as its quantiles at these normal scores.
SCORES = np.arange(-3.0, 4.0)
FEATURE, EARLIER = "feature:", "earlier:"


class Earlier(NamedTuple):
    """NaN where it had no verdict. `quantiles`, of shape (scores, K), is None if its scale was another."""

    estimate: Floats
    quantiles: Floats | None

    def as_columns(self, number: int) -> dict[str, Column]:
        rows = () if self.quantiles is None else self.quantiles
        return {f"{EARLIER}{number}:estimate": self.estimate} | {
            f"{EARLIER}{number}:{k}": row for k, row in enumerate(rows)
        }


def has_features(items: Items) -> bool:
    """An earlier study counts as one."""
    return any(name.startswith((FEATURE, EARLIER)) for name in items.columns)


def features_of(items: Items) -> dict[str, Column]:
    return {
        name.removeprefix(FEATURE): column
        for name, column in items.columns.items()
        if name.startswith(FEATURE)
    }


def earlier_of(items: Items) -> list[Earlier]:
    """Oldest first."""
    columns, found = items.columns, list[Earlier]()
    while (start := f"{EARLIER}{len(found)}:") + "estimate" in columns:
        rows = [columns[f"{start}{k}"] for k in range(len(SCORES)) if f"{start}{k}" in columns]
        found.append(Earlier(columns[start + "estimate"], np.array(rows) if rows else None))
    return found


def numeric_features(items: Items) -> dict[str, Floats]:
    """The numeric features that take more than one value."""
    return {
        name: column
        for name, column in features_of(items).items()
        if column.dtype != object and np.fmin.reduce(column) < np.fmax.reduce(column)
    }


def given_name(name: str) -> str:
    """The name under which the user gave a feature, which for an embedding stands for many columns."""
    return re.sub(r"\[\d+\]$", "", name)


def feature_columns(features: Any, ids: list[ItemId], *, ordered: bool = True) -> dict[str, Column]:
    """Check a mapping of columns, or a frame, and put its rows in the order of the ids."""
    columns: dict[str, Column] = {}
    for name, given in _in_order(features, ids, ordered).items():
        values = _array(name, given, ids)
        if len(columns) + values[:1].size > MOST_FEATURES:
            raise CutlineError(
                f"features has more than the limit of {MOST_FEATURES:,} columns. Keep fewer, such as an "
                "embedding's first principal components."
            )
        if values.dtype != object and (wild := np.abs(values) > LARGEST_VALUE).any():
            item = ids[np.nonzero(wild)[0][0]]
            raise CutlineError(
                f"Feature {brief(name)} is {values[wild][0]:g} for item {brief(item)}. "
                f"A feature must be finite and within ±{LARGEST_VALUE:g}; give None where it is unknown."
            )
        if values.dtype != object:
            # Interpolating between tinier numbers, as p-values can be, would overflow.
            values[np.abs(values) < 1e-280] = 0.0
        if values.ndim == 1:
            columns[f"{FEATURE}{name}"] = values
        else:
            columns |= {f"{FEATURE}{name}[{k}]": column.copy() for k, column in enumerate(values.T)}
    return columns


def _in_order(features: Any, ids: list[ItemId], ordered: bool) -> dict[str, Collection[Any]]:
    """Each feature's value for each item: by id where the user gave ids, and otherwise by position."""
    import narwhals.stable.v1 as narwhals

    frame = narwhals.from_native(features, eager_only=True, pass_through=True)
    if in_frame := isinstance(frame, narwhals.DataFrame):
        features = {name: frame.get_column(name) for name in frame.columns}
    elif not isinstance(features, Mapping):
        raise CutlineError(
            "features must be a mapping from a name to a column, such as {'length': [...]}, or a pandas "
            f"or Polars frame, not {brief(features)}."
        )
    columns = {str(name): _listed(str(name), given) for name, given in features.items()}
    lists = {name: column for name, column in columns.items() if not isinstance(column, Mapping)}
    shared = rows_by_id(narwhals.maybe_get_index(frame) if in_frame else None, lists, ids, in_frame=in_frame)
    for (name, column), given in zip(columns.items(), features.values(), strict=True):
        rows = shared
        if isinstance(column, Mapping):
            rows, column = rows_of(list(column), ids), list(column.values())
            if not (rows >= 0).any():
                raise CutlineError(
                    f"Feature {brief(name)} is a mapping, but none of its keys is an item's id."
                )
        elif not in_frame and narwhals.dependencies.is_pandas_like_series(given):
            rows = rows_by_id(given.index, lists, ids, in_frame=False)
        if rows is not None and rows.max(initial=-1) < len(column):
            values = list(column)
            columns[name] = [values[row] if row >= 0 else None for row in rows.tolist()]
        elif not ordered:
            raise CutlineError("items is a set, which has no order for the features to follow. Give a list.")
        elif rows is not None or len(column) != len(ids):
            raise CutlineError(
                f"Feature {brief(name)} has {len(column):,} values, but there are {len(ids):,} items. "
                "Give one for each item, in their order, with None where it is unknown."
            )
    return columns


def _listed(name: str, given: Any) -> Collection[Any]:
    import narwhals.stable.v1 as narwhals

    given = narwhals.from_native(given, series_only=True, pass_through=True)
    if isinstance(given, narwhals.Series):
        as_text = given.dtype in (narwhals.Categorical, narwhals.Enum)
        pairs = zip(given.to_list(), given.is_null().to_list(), strict=True)
        return [None if missing else str(value) if as_text else value for value, missing in pairs]
    if isinstance(given, Collection) and np.iterable(given) and not isinstance(given, (str, bytes, Set)):
        return given
    raise CutlineError(f"Feature {brief(name)} must be a list in the order of the items, not {brief(given)}.")


def _array(name: str, given: Collection[Any], ids: list[ItemId]) -> Column:
    """A column of numbers or of text, or a row of numbers for each item."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf" and given.ndim <= 2:
        return given.astype(np.float64)
    values = list(map(_plain, given))
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {float}:
        return np.array(values, np.float64)
    if not kinds <= {float, str}:
        return _vectors(name, values)
    if float in kinds or (values != ids and _are_quantities(set(values) - {None}, len(ids))):
        word = next(value for value in values if type(value) is str)
        cause = f"has the text {brief(word)} among its numbers" if float in kinds else "has numbers as text"
        warn(
            f"Feature {brief(name)} {cause}, so they are taken as names of groups, in no order. "
            "If they are quantities, give them as numbers, with None where one is unknown."
        )
    return np.array([f"{value:.15g}" if type(value) is float else value for value in values], object)


def _are_quantities(texts: set[str], items: int) -> bool:
    """Whether these are numbers that were read as text, rather than a few labels such as versions."""
    try:
        numbers = np.array(list(texts), np.float64)
    except ValueError:
        return False
    return len(texts) > 20 and bool(len(texts) > items / 2 or (numbers != numbers.round()).any())


def _plain(value: Any) -> Any:
    """A number becomes a float, as does a time. What is missing becomes None."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value) or None
    if isinstance(value, int):
        return float(min(max(value, -1e300), 1e300))
    if isinstance(value, (Real, Decimal)):
        return None if value != value else float(value)
    if isinstance(value, datetime.date):
        return float(np.datetime64(value.isoformat()[:19], "s").astype(np.int64))
    return value.total_seconds() if isinstance(value, datetime.timedelta) else value


def _vectors(name: str, values: list[Any]) -> Floats:
    first = next(value for value in values if value is not None and type(value) not in (float, str))
    try:
        rows = np.array([[None] * len(first) if value is None else value for value in values], np.float64)
        if rows.ndim == 2:
            return rows
    except (TypeError, ValueError):
        pass
    raise CutlineError(
        f"Feature {brief(name)} holds {brief(first)}. A feature is numbers, text, or for each item a list "
        "of numbers of one length."
    )


def fitted_to(known: Items, new: Items) -> Items:
    """Check the columns of items that are to join the `known` ones."""
    columns = dict(new.columns)
    shapes = [[each.quantiles is None for each in earlier_of(items)] for items in (known, new)]
    if shapes[1] and shapes[1] != shapes[0]:
        raise CutlineError(
            f"The study was started with {len(shapes[0])} earlier studies. Give the same ones again, or none."
        )
    for name, column in features_of(new).items():
        had = known.columns.get(FEATURE + name)
        if had is None:
            names = ", ".join(map(brief, dict.fromkeys(map(given_name, features_of(known)))))
            raise CutlineError(f"The study has no feature {brief(name)}. It has {names or 'none'}.")
        if had.dtype == object and column.dtype != object:
            texts = [None if value != value else f"{value:.15g}" for value in column.tolist()]
            columns[FEATURE + name] = np.array(texts, object)
        elif had.dtype != column.dtype:
            raise CutlineError(
                f"Feature {brief(name)} is numbers in the study, but text for the items to add."
            )
    return Items(new.ids, columns)


def differing(stored: Items, given: Items) -> str | None:
    """Words for how the stored features and earlier studies differ from those given, or None."""
    rows = [row for row, item in enumerate(given.ids) if item in stored.positions]
    positions = [stored.positions[given.ids[row]] for row in rows]
    for name, column in given.columns.items():
        had = stored.columns.get(name)
        if not name.startswith((FEATURE, EARLIER)) or (
            had is not None and _same(had[positions], column[rows])
        ):
            continue
        if name.startswith(EARLIER):
            return "another earlier study" if earlier_of(stored) else "no earlier study"
        feature = brief(given_name(name.removeprefix(FEATURE)))
        return f"no feature {feature}" if had is None else f"other values of the feature {feature}"
    return None


def _same(had: Column, given: Column) -> bool:
    """An embedding that is computed again may differ in its last digits."""
    if object in (had.dtype, given.dtype):
        return bool(np.array_equal(had, given))
    size = np.abs(np.nan_to_num(had)).mean() if len(had) else 0.0
    return bool(np.allclose(had, given, rtol=1e-3, atol=1e-4 * size, equal_nan=True))
