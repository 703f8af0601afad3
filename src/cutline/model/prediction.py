"""What the features say about each item's mean. This is the only way from features to the rest of the model.

There are two predictors. The regression allows for anything: groups, earlier studies, and items that differ
for no known reason. The surface assumes one smooth function, and is far more precise where that holds. The
one that better predicts each item's values from the other items' (leave-one-out cross-validation) is used,
provided that the surface's misses show no pattern. Another predictor needs a file of its own, and a call
in `predict`.
"""

from __future__ import annotations

import numpy as np

from cutline.items import Items
from cutline.items.features import features_of
from cutline.model.inputs import inputs_of
from cutline.model.noise import Noise
from cutline.model.propagation import Observations, Prediction
from cutline.model.regression import fit_regression
from cutline.model.space import Space
from cutline.model.surface import Surface
from cutline.scales.evidence import Evidence

__all__ = ["Prediction", "predict"]

# A surface leaves next to nothing unexplained, so its time is saved where the regression's R² is under this.
_LEAST_EXPLAINED = 0.7


def predict(items: Items, noise: Noise, evidence: Evidence) -> Prediction:
    """The items must have a feature or an earlier study, and some must have been measured."""
    seen, features = Observations.of(noise, evidence), features_of(items)
    free = fit_regression(inputs_of(items, noise), seen)
    space = Space.of(features, sorted(features, key=lambda name: -free.shares.get(name, 0.0)))
    if not space.numbers or sum(free.shares.get(name, 0.0) for name in space.names) < _LEAST_EXPLAINED:
        return free
    x = space.coordinates(features)
    placed = np.asarray(~np.isnan(x).any(axis=0))
    if not placed[seen.rows].any():
        return free
    surface = Surface(x, seen, free)
    if not surface.gain(free) > 0 or surface.misses_cluster():
        return free
    rows, mean, variance = surface.seen.rows, free.mean.copy(), free.deviation**2
    # An item that lacks a feature keeps the regression's prediction.
    mean[placed], variance[placed] = surface.at(x[:, placed])
    variance[placed] += surface.kernel.nugget**2
    mean[rows], variance[rows] = surface.left_out
    return Prediction(mean, np.sqrt(variance), free.shares, is_smooth=True)
