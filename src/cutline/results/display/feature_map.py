"""The predicted mean over one or two numeric features, with the boundary and where the budget went."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import NO_SIDE
from cutline.results.display.ranking import SIDE_COLOURS
from cutline.results.display.text import line_text, printable
from cutline.results.verdicts import Verdicts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS, _MOST_DOTS = 96, 4000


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

    @property
    def pixel_of(self) -> Ints:
        return np.interp(self.values, self.pixels, np.arange(_PIXELS)).round().astype(np.int64)


class FeatureMap(NamedTuple):
    """`mean` has a dimension for each axis, and is NaN far from any item. `shown` are their positions."""

    axes: list[Axis]
    mean: Floats
    shown: Ints

    @classmethod
    def of(cls, result: Verdicts, features: dict[str, Floats]) -> FeatureMap | None:
        """None if no item with a verdict has these features."""
        known = (result.columns["side"] != NO_SIDE) & ~np.isnan(list(features.values())).any(axis=0)
        if not known.any():
            return None
        axes = [Axis.of(name, column[known]) for name, column in features.items()]
        estimates = result.columns["estimate"][known]
        mean = _smoothed([axis.pixel_of for axis in axes], estimates).clip(estimates.min(), estimates.max())
        return cls(axes, mean, np.flatnonzero(known))


def _smoothed(places: list[Ints], values: Floats) -> Floats:
    """Local linear regression, as narrow as best predicts each item from its neighbours."""
    from scipy.ndimage import gaussian_filter

    shape = (_PIXELS,) * len(places)
    at = np.ravel_multi_index(places, shape)
    counts, totals = (np.bincount(at, each, _PIXELS ** len(places)).reshape(shape) for each in (None, values))
    position = np.indices(shape).astype(np.float64)
    terms = np.stack([np.ones(shape), *position])
    # Moving the origin to each pixel makes its fitted value the first coefficient.
    shift = np.tile(np.eye(len(terms)), (*shape, 1, 1))
    shift[..., 1:, 0] = -np.moveaxis(position, 0, -1)
    spacing = _PIXELS / np.count_nonzero(counts) ** (1 / len(places))
    best: tuple[float, Any] = (np.inf, None)
    for width in spacing * 0.7 * 1.6 ** np.arange(7):

        def near(each: Floats, width: float = width) -> Floats:
            return np.asarray(gaussian_filter(each, width, mode="constant", radius=_PIXELS))

        gram = np.empty((*shape, len(terms), len(terms)))
        for j, k in itertools.combinations_with_replacement(range(len(terms)), 2):
            gram[..., j, k] = gram[..., k, j] = near(counts * terms[j] * terms[k])
        gram = shift @ gram @ np.swapaxes(shift, -1, -2)
        mass, own = gram[..., 0, 0].copy(), float(near(np.pad(np.ones((1,) * len(shape)), _PIXELS)).max())
        gram += np.diag([0.0] + [0.02 * width**2] * len(places)) * mass[..., None, None] + 1e-9 * np.eye(
            len(terms)
        )
        weights = (np.linalg.inv(gram) @ shift)[..., 0, :]
        fitted = np.sum(weights * np.stack([near(totals * term) for term in terms], axis=-1), axis=-1)
        leverage = own * np.linalg.inv(gram)[..., 0, 0].ravel()[at]
        error = float(np.mean(((values - fitted.ravel()[at]) / np.maximum(1 - leverage, 1e-3)) ** 2))
        if not error >= best[0]:
            best = error, np.where(mass > 0.05 * own, fitted, np.nan)
    return np.asarray(best[1])


def draw_map(axes: Axes, result: Verdicts, found: FeatureMap) -> None:
    """Each item is a dot, as large as its number of values. One that was never measured is a cross."""
    across, *others = found.axes
    question = result.question
    random, points = np.random.default_rng(0), np.array([axis.values for axis in found.axes])
    crowded = np.unique(points, axis=1).shape[1] < 0.8 * len(found.shown)
    along, *rest = (axis.scattered(random) if crowded else axis.values for axis in found.axes)
    if others:
        _draw_surface(axes, result, found)
        up = rest[0]
        axes.set_ylabel(printable(others[0].name), parse_math=False)
        axes.set_yscale("log" if others[0].log else "linear")
    else:
        up = result.columns["estimate"][found.shown]
        axes.plot(across.pixels, found.mean, color="0.35", linewidth=2, zorder=3, label="predicted mean")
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
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=5,
        frameon=False,
        fontsize="small",
        title=note,
        title_fontsize="small",
        alignment="left",
        columnspacing=1.0,
        handletextpad=0.4,
    )


def _draw_surface(axes: Axes, result: Verdicts, found: FeatureMap) -> None:
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    (across, up), mean, edges = found.axes, found.mean.T, result.question.edges
    low, high = min(float(np.nanmin(mean)), edges[0]), max(float(np.nanmax(mean)), edges[-1])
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
    axes.figure.colorbar(mesh, ax=axes, label="predicted mean")
    if crossed := [edge for edge in edges if np.nanmin(mean) < edge < np.nanmax(mean)]:
        axes.contour(
            across.pixels, up.pixels, mean, crossed, colors="0.15", linewidths=1.2, linestyles="solid"
        )
        axes.plot([], [], color="0.15", linewidth=1.2, label=line_text(result))
