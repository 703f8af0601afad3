"""A study's mean as a function of its features, between the items too, with an interval at each point."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError, brief
from cutline.items import Column, Items
from cutline.items.features import features_of
from cutline.model.inputs import inputs_of
from cutline.model.noise import Noise
from cutline.model.predictive import is_positive
from cutline.model.propagation import Observations
from cutline.model.regression import fit_regression
from cutline.model.space import Space
from cutline.model.surface import Surface
from cutline.results.analysis import Analysis
from cutline.scales import Units
from cutline.scales.binary import Binary
from cutline.wording import listed

# Along one feature the regression and the surface often predict about equally well, and only the surface can
# be read between the items. So it stands for them if it loses by less than a test at the 5% level could tell,
# and leaves them under 1% of their variance.
_TIE, _SMALL_NUGGET = 2.0, 0.1


class Band(NamedTuple):
    """A mean and the ends of its interval at some points, in the scale's own units."""

    mean: Floats
    low: Floats
    high: Floats


def is_smooth(analysis: Analysis) -> bool:
    return bool(analysis.has_population and analysis.belief.is_smooth)


def item_bands(analysis: Analysis) -> Band:
    """Each item's estimate, and the central interval of its posterior, within what is guaranteed."""
    posteriors, tail = analysis.inference.posteriors, (1 - analysis.guarantee.confidence) / 2
    walls, found = posteriors.walls, np.empty((2, posteriors.state_of.max() + 1))
    for states, _, chances in posteriors.by_cell():
        below, rows = chances.cumsum(axis=1), np.arange(len(states))
        for row, level in zip(found, (tail, 1 - tail), strict=True):
            cells = (below >= level).argmax(axis=1)
            left = (below[rows, cells] - level) / chances[rows, cells]
            row[states] = walls[cells + 1] - left * np.diff(walls)[cells]
    (low, high), mean = found[:, posteriors.state_of], posteriors.mean
    return Band(
        *np.clip([mean, np.fmin(low, mean), np.fmax(high, mean)], *analysis.inference.bounds.interval)
    )


class Landscape:
    """The surface of `model/surface.py` over the named features. What others explain goes into its nugget.

    `holds_the_items` says that the items lie on it, and don't just scatter about it.
    """

    def __init__(self, analysis: Analysis, names: Sequence[str]) -> None:
        from scipy.special import ndtri

        features = features_of(analysis.items)
        self.space, self._reach = Space.of(features, names), ndtri((1 + analysis.guarantee.confidence) / 2)
        self._in_logs, self._shared = is_positive(analysis.question.scale), 0.0
        if analysis.has_population:
            seen = Observations.of(analysis.belief.noise, analysis.evidence)
        else:
            seen = self._from_posteriors(analysis)
        x, self._noise = self.space.coordinates(features), seen.noise
        start = fit_regression(inputs_of(analysis.items, seen.noise), seen)
        can_fit = not np.isnan(x[:, seen.rows]).any(axis=0).all()
        self._surface = Surface(x, seen, start, cautious=True) if can_fit else None
        self.holds_the_items = is_smooth(analysis) or (
            analysis.has_population
            and self._surface is not None
            and self._surface.kernel.nugget < _SMALL_NUGGET * self._surface.spread
            and self._surface.gain(start) > -_TIE
            and not self._surface.misses_cluster()
        )

    def band(self, features: Mapping[str, Column], *, of_item: bool) -> Band:
        """Of the surface itself, or `of_item`: of a new item with these features, which has a nugget too."""
        x = self.space.coordinates(features)
        if self._surface is None:
            return Band(*np.full((3, x.shape[1]), np.nan))
        mean, variance = self._surface.at(x)
        reach = self._reach * np.sqrt(variance + self._shared + of_item * self._surface.kernel.nugget**2)
        with np.errstate(over="ignore"):
            ends = self._noise.mean_at(np.array([mean, mean - reach, mean + reach]))
            ends = self._noise.units.original(ends)
            return Band(*(np.exp(ends) if self._in_logs else ends))

    def _from_posteriors(self, analysis: Analysis) -> Observations:
        """For a kind of value with a likelihood of its own, an item's posterior stands for its values."""
        rows = np.flatnonzero(analysis.evidence.n)
        mean, low, high = bands = np.array(item_bands(analysis))[:, rows]
        if isinstance(analysis.question.scale, Binary):
            # The truth is itself a yes or a no, and the surface is the chance of a yes.
            return Observations(rows, np.ones(len(rows)), mean, Noise(True, Units(), 1.0, np.inf))
        if self._in_logs:
            mean, low, high = np.log(bands.clip(1e-300, 1e300))
        noise = Noise(False, Units(float(mean.mean()), float(mean.std()) or 1.0), 1.0, np.inf)
        variance = np.clip((high - low) / (2 * self._reach * noise.units.span), 1e-3, 1e3) ** 2
        # Posteriors have already learned from one another, so averaging them doesn't make them surer.
        self._shared = float(np.median(variance))
        return Observations(rows, 1 / variance, noise.working(mean), noise)


def numeric_feature(items: Items, name: object) -> Floats:
    """A feature that a map or a crossing can run along."""
    column = _feature(items, name)
    if column.dtype == object:
        raise CutlineError(f"Feature {brief(name)} is text, so its values have no order. Name a numeric one.")
    if not np.fmin.reduce(column) < np.fmax.reduce(column):
        raise CutlineError(f"Feature {brief(name)} is the same for every item. Name one that varies.")
    return column


def fixed_features(items: Items, at: Mapping[str, Any] | None, free: Sequence[str]) -> dict[str, Any]:
    """Check the values at which a user holds some features, while those that are `free` vary."""
    if not isinstance(at, Mapping | None):
        raise CutlineError(f"at must map features to values, such as {{'effect': 0.5}}, not {brief(at)}.")
    fixed: dict[str, Any] = {}
    for name, value in (at or {}).items():
        column = _feature(items, name)
        if name in free:
            raise CutlineError(f"Feature {brief(name)} can't both vary and be fixed. Leave it out of at.")
        if column.dtype == object:
            fixed[name], groups = str(value), dict.fromkeys(column.tolist())
            if fixed[name] not in groups:
                raise CutlineError(f"Feature {brief(name)} is never {brief(value)}. It is {listed(groups)}.")
            continue
        try:
            fixed[name] = float(value)
        except (TypeError, ValueError):
            fixed[name] = np.nan
        low, high = ends = np.array([np.fmin.reduce(column), np.fmax.reduce(column)])
        if not (low <= fixed[name] <= high or is_at(ends, fixed[name]).any()):
            raise CutlineError(
                f"Feature {brief(name)} can be fixed at a number from {low:g} to {high:g}, the range of the "
                f"items, not at {brief(value)}."
            )
    return fixed


def is_at(column: Column, value: Any) -> Column:
    """Rounding is forgiven, since a grid has 0.30000000000000004 where its user says 0.3."""
    return np.asarray(column == value if column.dtype == object else np.isclose(column, value, 1e-12, 0))


def _feature(items: Items, name: object) -> Column:
    features = features_of(items)
    if not isinstance(name, str) or name not in features:
        raise CutlineError(f"The study has no feature {brief(name)}. It has {listed(features) or 'none'}.")
    return features[name]
