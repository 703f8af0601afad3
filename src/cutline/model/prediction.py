"""What the features say about each item's mean. This is the only way from features to the rest of the model.

A predictor is a function from the inputs and the observations to a `Prediction`. A new one needs a file of
its own and a call in `predict`.
"""

from __future__ import annotations

from cutline.items import Items
from cutline.model.inputs import inputs_of
from cutline.model.noise import Noise
from cutline.model.propagation import Observations, Prediction
from cutline.model.regression import fit_regression
from cutline.scales.evidence import Evidence

__all__ = ["Prediction", "predict"]


def predict(items: Items, noise: Noise, evidence: Evidence) -> Prediction:
    """The items must have a feature or an earlier study, and some must have been measured."""
    return fit_regression(inputs_of(items, noise), Observations.of(noise, evidence))
