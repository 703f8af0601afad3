"""Where the mean crosses the line along one feature, for each setting of the others.

The interval of a crossing is the stretch over which the mean's own interval holds the line (Fieller's
method). The mean comes from the fitted surface. Where the items aren't one smooth surface, it comes from
their own posteriors instead, joined by straight lines, so that a step or an odd item shows. If those cross
back and forth about a trend that crosses once, the answer is the trend's.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief
from cutline.items import Column
from cutline.items.features import features_of
from cutline.results.analysis import Analysis
from cutline.results.landscape import (
    Band,
    Landscape,
    fixed_features,
    is_at,
    item_bands,
    numeric_feature,
)
from cutline.wording import listed

KEYS = ("estimate", "low", "high", "crossings", "note")
# Each setting takes about a millisecond.
_MOST_SETTINGS = 5000
# The surface is read at this many points, between which it is straight to well within its interval.
_POINTS = 129
_UNKNOWN = "Nothing has been measured that tells where it crosses."


def crossings(analysis: Analysis, feature: str, at: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    """A row for each setting of the other features, and for a band, for each of its edges."""
    along, fixed = numeric_feature(analysis.items, feature), fixed_features(analysis.items, at, [feature])
    features, edges = features_of(analysis.items), analysis.question.edges
    others = {name: column for name, column in features.items() if name != feature and not _is_label(column)}
    for name in others.keys() & {*KEYS, *(["line"] if len(edges) > 1 else [])}:
        raise CutlineError(f"A crossing has a key {brief(name)} of its own. Give that feature another name.")

    usable = ~np.isnan(along)
    matching = functools.reduce(np.logical_and, (is_at(features[k], fixed[k]) for k in fixed), usable)
    free = {name: column for name, column in others.items() if name not in fixed}
    settings = _settings(free, np.flatnonzero(matching if matching.any() else usable))
    by_share = sorted(free, key=lambda name: -analysis.belief.shares.get(name, 0.0))
    landscape = functools.cache(lambda: Landscape(analysis, [feature, *fixed, *by_share]))
    own = functools.cache(lambda: item_bands(analysis))

    def find(setting: dict[str, Any], members: Ints, edge: float) -> dict[str, Any]:
        x, place = np.unique(along[members], return_inverse=True)
        is_row = len(x) > 1 and matching.any()

        def on_surface(of_item: bool) -> dict[str, Any]:
            low, high = x[[0, -1]] if is_row else (np.nanmin(along), np.nanmax(along))
            points = np.geomspace(low, high, _POINTS) if low > 0 else np.linspace(low, high, _POINTS)
            columns = {name: np.full(_POINTS, value, features[name].dtype) for name, value in setting.items()}
            return _crossing(points, landscape().band(columns | {feature: points}, of_item=of_item), edge)

        if not analysis.evidence.n.any():
            return _row(note=_UNKNOWN)
        if not is_row or (landscape().holds_the_items and None not in setting.values()):
            return on_surface(of_item=True)
        joined = Band(*(np.bincount(place, each[members]) / np.bincount(place) for each in own()))
        found = _crossing(x, joined, edge)
        if found["crossings"] > 1 and (trend := on_surface(of_item=False))["crossings"] == 1:
            note = "Single items cross more than once. This is where their trend crosses."
            return trend | {"crossings": found["crossings"], "note": f"{note} {trend['note'] or ''}".strip()}
        return found

    rows = []
    for values, members in settings.items():
        setting = dict(zip(free, values, strict=True)) | fixed
        given = {name: _as_given(setting[name]) for name in others}
        for edge in edges:
            rows.append(given | ({"line": edge} if len(edges) > 1 else {}) | find(setting, members, edge))
    return rows


def _is_label(column: Column) -> bool:
    """Text that differs for every item names the items, and is no setting."""
    return bool(column.dtype == object and len(set(column.tolist())) == len(column))


def _as_given(value: Any) -> Any:
    """Features are kept as floats, but a size of 20 should come back as one that can count things."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _settings(features: dict[str, Column], positions: Ints) -> dict[tuple[Any, ...], Ints]:
    """Each distinct row of these features, with its items, in the order of the items. None is missing."""
    found: dict[tuple[Any, ...], list[int]] = {}
    for position in positions.tolist():
        values = (column.item(position) for column in features.values())
        found.setdefault(tuple(value if value == value else None for value in values), []).append(position)
        if len(found) > _MOST_SETTINGS:
            raise CutlineError(
                f"The other features have more than {_MOST_SETTINGS:,} settings, each with its own crossing. "
                f"Fix some of them with at: {listed(features)}."
            )
    return {values: np.array(members) for values, members in found.items()}


def _crossing(x: Floats, band: Band, edge: float) -> dict[str, Any]:
    """The first crossing. A wiggle within the interval is no further one: the side must surely change."""
    mean, low, high = (each - edge for each in band)
    if np.isnan(mean).any():
        return _row(note=_UNKNOWN)
    is_above, is_sure = mean >= 0, (low > 0) | (high < 0)
    anchors = np.union1d([0, len(x) - 1], np.flatnonzero(is_sure)).tolist()
    spans = [
        (first, last) for first, last in itertools.pairwise(anchors) if is_above[first] != is_above[last]
    ]
    if not spans:
        side = "above" if is_above[0] else "below"
        unsure = "" if is_sure.all() else f", though it may cross near {x[np.abs(mean).argmin()]:.4g}"
        return _row(note=f"No crossing from {x[0]:g} to {x[-1]:g}: it stays {side} the line{unsure}.")

    def zero(heights: Floats, at: int) -> float:
        """Between the point `at` and the next."""
        return float(x[at] + (x[at + 1] - x[at]) * heights[at] / (heights[at] - heights[at + 1]))

    def estimate(first: int, last: int) -> float:
        changes = first + np.flatnonzero(np.diff(is_above[first : last + 1]))
        return zero(mean, changes[len(changes) // 2])

    # A crossing between two sure sides comes before one that only an end of the range suggests.
    spans = [span for span in spans if is_sure[list(span)].all()] or spans
    (first, last), notes = spans[0], []
    entering, leaving = (low, high) if is_above[first] else (high, low)
    start = zero(entering, first) if is_sure[first] else float(x[0])
    end = zero(leaving, last - 1) if is_sure[last] else float(x[-1])
    if len(spans) > 1:
        places = listed([estimate(*span) for span in spans], 5, "{:.4g}".format)
        notes.append(f"It crosses more than once, near {places}. This is the first.")
    if not (is_sure[first] and is_sure[last]):
        notes.append("The interval reaches the end of the range, so the crossing may lie outside it.")
    return _row(estimate(first, last), start, end, len(spans), " ".join(notes) or None)


def _row(
    estimate: float | None = None,
    low: float | None = None,
    high: float | None = None,
    count: int = 0,
    note: str | None = None,
) -> dict[str, Any]:
    return dict(zip(KEYS, (estimate, low, high, count, note), strict=True))
