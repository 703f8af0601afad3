"""The predicted mean over one or two numeric features, with the boundary and where the budget went."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief
from cutline.items import Column
from cutline.items.features import features_of, numeric_features
from cutline.results.analysis import Analysis
from cutline.results.display.ranking import SIDE_COLOURS
from cutline.results.display.text import line_text
from cutline.results.landscape import Landscape, fixed_features, is_at, is_smooth, numeric_feature
from cutline.results.verdicts import Verdicts
from cutline.wording import printable, share_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS, _MOST_DOTS = 96, 4000
# Where hardly any item has the fixed features' values, this share of the items is shown, the nearest.
_NEAREST = 0.15
_BAND: dict[str, Any] = {"color": "0.2", "alpha": 0.25, "linewidth": 0}


class Axis(NamedTuple):
    """A feature's `values` for the items shown, and for the pixels' centres."""

    name: str
    values: Floats
    pixels: Floats
    log: bool

    @classmethod
    def of(cls, name: str, values: Floats) -> Axis:
        low, high = float(values.min()), float(values.max())
        log = low > 0 and high > 20 * low and bool(np.median(values) < 0.25 * high)
        pixels = (np.geomspace if log else np.linspace)(low, high if high > low else low + 1, _PIXELS)
        return cls(name, values, pixels, log)

    def scattered(self, random: np.random.Generator) -> Floats:
        """The values, each moved by a little, so that items at one point can all be seen."""
        levels, level_of = np.unique(self.values, return_inverse=True)
        moved = level_of + random.uniform(-0.3, 0.3, len(level_of))
        last = len(levels) - 1
        return np.asarray(np.interp(last - np.abs(last - np.abs(moved)), np.arange(len(levels)), levels))


class FeatureMap(NamedTuple):
    """The fitted `mean` and its interval from `low` to `high`, each with a dimension for each axis.

    `shown` are the positions of the items to draw, and `fixed` the values at which other features are held.
    """

    axes: list[Axis]
    mean: Floats
    low: Floats
    high: Floats
    shown: Ints
    fixed: dict[str, Any]

    @classmethod
    def of(
        cls, analysis: Analysis, over: str | Sequence[str] | None = None, at: Mapping[str, Any] | None = None
    ) -> FeatureMap | None:
        """None if there is nothing to draw. By default it is `over` the numeric features not fixed."""
        items, features = analysis.items, features_of(analysis.items)
        if over is None:
            fixed = fixed_features(items, at, [])
            over = [name for name in numeric_features(items) if name not in fixed]
            if len(over) > 2 and not fixed:
                return None
        names = [over] if isinstance(over, str) else list(dict.fromkeys(over))
        columns, fixed = [numeric_feature(items, name) for name in names], fixed_features(items, at, names)
        if len(names) > 2:
            raise CutlineError(f"A map is over one or two features, not {brief(names)}. Name them with over.")
        known = analysis.judgement.judged & ~np.isnan(columns).any(axis=0)
        if not (names and (known & (analysis.evidence.n > 0)).any()):
            return None

        # A smooth surface is cut at the other features' medians. Otherwise the map averages over them.
        rest = sorted(features, key=lambda name: -analysis.belief.shares.get(name, 0.0)) * is_smooth(analysis)
        landscape = Landscape(analysis, list(dict.fromkeys([*names, *fixed, *rest])))
        held = [name for name in landscape.space.names if name not in names]
        fixed = {name: _middle(features[name]) for name in held} | fixed
        axes = [Axis.of(name, column[known]) for name, column in zip(names, columns, strict=True)]
        pixels = np.meshgrid(*(axis.pixels for axis in axes), indexing="ij")
        points = {name: np.full(pixels[0].size, value, features[name].dtype) for name, value in fixed.items()}
        band = landscape.band(points | dict(zip(names, map(np.ravel, pixels), strict=True)), of_item=False)
        if np.isnan(band.mean).any():
            return None
        shown = _nearest(features, fixed, np.flatnonzero(known))
        axes = [axis._replace(values=column[shown]) for axis, column in zip(axes, columns, strict=True)]
        mean, low, high = (each.reshape(pixels[0].shape) for each in band)
        return cls(axes, mean, low, high, shown, fixed)

    @property
    def is_crowded(self) -> bool:
        """Whether so many items share a point that they must be scattered to be seen."""
        return bool(np.unique([axis.values for axis in self.axes], axis=1).shape[1] < 0.8 * len(self.shown))

    def scores(self, edge: float) -> Floats:
        """The mean's distance from the edge, in half-widths of its interval.

        The boundary's band is where this lies between −1 and 1, which a contour finds between pixels too.
        """
        reach = np.where(self.mean > edge, self.mean - self.low, self.high - self.mean)
        return np.asarray(np.clip((self.mean - edge) / np.maximum(reach, 1e-100), -50, 50))

    @property
    def fixed_text(self) -> str:
        """Such as "icc = 0.05, test = Welch", or nothing."""
        return ", ".join(
            f"{printable(name)} = {f'{value:.4g}' if isinstance(value, float) else printable(value)}"
            for name, value in self.fixed.items()
        )


def _middle(column: Column) -> Any:
    """The commonest text, or the median, as a value that an item has."""
    if column.dtype == object:
        return statistics.mode(column.tolist())
    return float(np.nanquantile(column, 0.5, method="lower"))


def _nearest(features: Mapping[str, Column], fixed: dict[str, Any], positions: Ints) -> Ints:
    """The items nearest to the fixed values, by the rank of each feature."""
    distance = np.zeros(len(positions))
    for name, value in fixed.items():
        column, away = features[name][positions], np.ones(len(positions))
        if column.dtype != object:
            ordered = np.sort(column)
            ranks = [
                np.searchsorted(ordered, x) + np.searchsorted(ordered, x, "right") for x in (column, value)
            ]
            away = np.abs(ranks[0] - ranks[1]) / (2 * len(column))
        distance = np.maximum(distance, np.where(is_at(column, value), 0.0, away))
    exactly = distance == 0
    return np.asarray(
        positions[exactly if exactly.sum() > 2 else distance <= np.quantile(distance, _NEAREST)]
    )


def draw_map(axes: Axes, result: Verdicts, found: FeatureMap) -> None:
    """Each item is a dot, as large as its number of values. One that was never measured is a cross."""
    across, *others = found.axes
    question = result.question
    random, crowded = np.random.default_rng(0), found.is_crowded
    along, *rest = (axis.scattered(random) if crowded else axis.values for axis in found.axes)
    if others:
        _draw_surface(axes, result, found)
        up = rest[0]
        axes.set_ylabel(printable(others[0].name), parse_math=False)
        axes.set_yscale("log" if others[0].log else "linear")
    else:
        up = result.columns["estimate"][found.shown]
        axes.plot(across.pixels, found.mean, color="0.35", linewidth=2, zorder=3, label="fitted mean")
        axes.fill_between(across.pixels, found.low, found.high, label=_band_label(result), **_BAND)
        for number, edge in enumerate(question.edges):
            axes.axhline(edge, color="0.15", linewidth=1, label=None if number else line_text(result))
        axes.set_ylabel("estimate")
    axes.set_xlabel(printable(across.name), parse_math=False)
    axes.set_xscale("log" if across.log else "linear")

    step = -(-len(found.shown) // _MOST_DOTS)
    n, x, y = result.columns["n"][found.shown][::step], along[::step], up[::step]
    sizes = 2 + 90 * min(1.0, (1000 / len(n)) ** 0.5) * n / max(n.max(), 1)
    for side in reversed(question.sides):
        on, colour = result.on(side)[found.shown][::step], SIDE_COLOURS[side]
        if (dots := on & (n > 0)).any():
            axes.scatter(
                x[dots], y[dots], sizes[dots], colour, edgecolors="white", linewidths=0.3, label=side
            )
        if (dots := on & (n == 0)).any():
            axes.scatter(x[dots], y[dots], 9, colour, marker="x", linewidths=0.6, label=f"{side}, predicted")
    thinned = f"; 1 item in {step} is shown" if step > 1 else ""
    note = f"A dot's area shows its number of values, up to {n.max():,}{thinned}"
    note = f"At {found.fixed_text}, with the items nearest to that\n{note}" if found.fixed else note
    legend = axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        frameon=False,
        fontsize="small",
        title=note,
        title_fontsize="small",
        alignment="left",
        columnspacing=1.0,
        handletextpad=0.4,
    )
    legend.get_title().set_parse_math(False)


def _band_label(result: Verdicts) -> str:
    return f"{share_text(result.confidence)} band"


def _draw_surface(axes: Axes, result: Verdicts, found: FeatureMap) -> None:
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    (across, up), mean, edges = found.axes, found.mean.T, result.question.edges
    low, high = min(float(np.min(mean)), edges[0]), max(float(np.max(mean)), edges[-1])
    low, high = low - 1e-3 * (high - low) - 1e-12, high + 1e-3 * (high - low) + 1e-12
    stops = [
        (low, SIDE_COLOURS["below"]),
        *((edge, "white") for edge in edges),
        (high, SIDE_COLOURS["above"]),
    ]
    colours = LinearSegmentedColormap.from_list("sides", [((at - low) / (high - low), c) for at, c in stops])
    # Blended with white rather than transparent, which would show the seams between pixels.
    pale = LinearSegmentedColormap.from_list("pale", 0.55 + 0.45 * colours(np.linspace(0, 1, 256)))
    mesh = axes.pcolormesh(
        across.pixels, up.pixels, mean, cmap=pale, norm=Normalize(low, high), rasterized=True
    )
    axes.figure.colorbar(mesh, ax=axes, label="fitted mean")
    for edge in edges:
        if found.low.min() < edge < found.high.max():
            scores = found.scores(edge).T
            axes.contourf(
                across.pixels, up.pixels, scores, [-1, 1], colors=_BAND["color"], alpha=_BAND["alpha"]
            )
    if crossed := [edge for edge in edges if mean.min() < edge < mean.max()]:
        axes.contour(
            across.pixels, up.pixels, mean, crossed, colors="0.15", linewidths=1.2, linestyles="solid"
        )
        axes.plot([], [], color="0.15", linewidth=1.2, label=line_text(result))
        axes.fill([], [], label=_band_label(result), **_BAND)
