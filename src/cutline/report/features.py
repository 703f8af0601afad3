"""The map over one or two features, in the same units as the other charts."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from cutline.arrays import Floats
from cutline.report.charts import Stretch
from cutline.report.facts import Facts
from cutline.report.text import are_dates, feature_text
from cutline.results.display.feature_map import Axis, FeatureMap

_MOST_DOTS, _SHADES = 1500, 4


def feature_map(facts: Facts) -> dict[str, Any] | None:
    if (found := facts.map) is None:
        return None
    step = -(-len(found.shown) // _MOST_DOTS)
    # A grid's rows would show as stripes if every so-manyth item were taken.
    random = np.random.default_rng(0)
    picked = np.sort(random.permutation(len(found.shown))[::step])
    crowded = found.is_crowded
    places = [
        _along(axis, (axis.scattered(random) if crowded else axis.values)[picked]) for axis in found.axes
    ]
    positions, across = found.shown[picked], found.axes[0]
    n = facts.verdicts.columns["n"][positions]
    if len(found.axes) == 2:
        up, drawn = places[1], _surface(facts, found)
    else:
        estimates = facts.verdicts.columns["estimate"]
        stretch = Stretch.around(facts.question, estimates[found.shown])
        up, along = stretch.share(estimates[positions]), _along(across, across.pixels)
        mean, low, high = (
            np.column_stack([along, stretch.share(each)]) for each in (found.mean, found.low, found.high)
        )
        band = _path([np.concatenate([low, high[::-1]])])
        drawn = {**stretch.marks(facts), "shades": [], "band": band, "curves": _path([mean])}
    radii = np.sqrt(0.1 + 0.9 * n / max(n.max(), 1)) * min(1.0, (300 / len(n)) ** 0.4)
    return {
        **drawn,
        "names": [axis.name for axis in found.axes],
        "across_ticks": _ticks(across),
        "dots": list(zip(positions.tolist(), places[0], up, radii.round(2), strict=True)),
        "among": len(found.shown),
        "most": int(n.max()),
        "crowded": crowded,
        "fixed": found.fixed_text,
    }


def _surface(facts: Facts, found: FeatureMap) -> dict[str, Any]:
    """Each side is shaded in layers, which pile up away from the line."""
    from contourpy import contour_generator

    edges, (across, up) = facts.question.edges, found.axes
    low, high = float(np.nanmin(found.mean)), float(np.nanmax(found.mean))

    def contours_of(grid: Floats) -> Any:
        x, y = _along(across, across.pixels), _along(up, up.pixels)
        return contour_generator(x, y, grid.T, fill_type="OuterOffset", line_type="Separate")

    def area(contours: Any, start: float, end: float) -> str:
        outlines = zip(*contours.filled(start, end), strict=True)
        return _path([ring for points, at in outlines for ring in np.split(points, at[1:-1])])

    contours = contours_of(found.mean)
    layers = [("within", edges[0], edges[-1])] * 2 if facts.question.is_band else []
    for share in np.arange(_SHADES) / _SHADES:
        layers.append(("below", -np.inf, edges[0] - share * max(edges[0] - low, 0)))
        layers.append(("above", edges[-1] + share * max(high - edges[-1], 0), np.inf))
    shades = [(side, area(contours, start, end)) for side, start, end in layers]
    ticks = _ticks(up)
    return {
        "shades": [shade for shade in shades if shade[1]],
        "curves": _path([line for edge in edges for line in contours.lines(edge)]),
        "band": "".join(area(contours_of(found.scores(edge)), -1, 1) for edge in edges),
        "lines": [],
        "ticks": ticks,
        "gutter": max((len(label) for _, label in ticks), default=0),
    }


def _along(axis: Axis, values: Any) -> Floats:
    change = np.log if axis.log else np.asarray
    return np.asarray(Stretch(*change(axis.pixels[[0, -1]])).share(change(values)))


def _ticks(axis: Axis) -> list[tuple[float, str]]:
    low, high = axis.pixels[[0, -1]]
    if are_dates(axis.values):
        return [
            (float(_along(axis, day)), feature_text(day, is_date=True))
            for day in np.linspace(low, high, 7)[1::2]
        ]
    if not axis.log:
        return Stretch(low, high).ticks()
    powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    rounds = itertools.product(10**powers, (1, 3) if len(powers) < 6 else (1,))
    values = [power * digit for power, digit in rounds if low <= power * digit <= high]
    return [(float(_along(axis, value)), f"{value:,g}") for value in values[:: len(values) // 7 + 1]]


def _path(lines: list[Floats]) -> str:
    return "".join("M" + " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in line) for line in lines)
