"""The overall mean of real values that are not normal.

A study stops measuring an item because of its values. Posteriors allow for that only if the likelihood is
right, so with skewed values their sum is biased. But an item's first k values are unbiased, whatever came
after, if nearly every item has k. So the model's mean is corrected by a difference estimator, over m items
that were drawn at random:

    mean of the posterior means + (1/m)·Σ (mean of the item's first k values − its posterior mean).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.belief import Belief
from cutline.model.estimates import Estimate, Whole
from cutline.model.posteriors import PopulationPosteriors
from cutline.scales.evidence import Evidence

# At most this share of the items may have fewer than k values, and so bring some bias.
_SHORT = 0.1


class SkewedPosteriors(PopulationPosteriors):
    """`drawn` has, by position, the values of some measured items that were drawn at random, in order."""

    def __init__(
        self, belief: Belief, evidence: Evidence, drawn: Mapping[int, Floats], costs: Floats | None
    ) -> None:
        super().__init__(belief, evidence, costs)
        self._drawn = drawn

    def whole(self, confidence: float) -> Whole:
        return super().whole(confidence)._replace(mean=self.average(confidence))

    def average(
        self, confidence: float, among: Ints | None = None, of: Callable[[Floats], Floats] | None = None
    ) -> Estimate:
        from scipy.special import ndtri

        members = np.arange(len(self.mean)) if among is None else among
        drawn = {k: self._drawn[k] for k in np.intersect1d(members, list(self._drawn)).astype(int).tolist()}
        plain = super().average(confidence, among, of)
        if of is not None or not drawn:
            return plain
        k = int(np.quantile(self.evidence.measured().n, _SHORT, method="lower"))
        guesses = self.mean[list(drawn)]
        # A value that an item lacks is filled in by its posterior mean.
        surprises = [
            (values[:k] - guess).sum() / k for values, guess in zip(drawn.values(), guesses, strict=True)
        ]
        mean = float(self.mean[members].mean() + np.mean(surprises))
        counts = np.minimum(self.evidence.n[list(drawn)], k)
        noise = np.sum(self._variances(guesses) / counts) / len(drawn) ** 2
        of_the_rest = (1 - len(drawn) / len(members)) * ((plain.high - plain.low) / 2) ** 2
        reach = math.sqrt(ndtri((1 + confidence) / 2) ** 2 * noise + of_the_rest)
        return Estimate(mean, mean - reach, mean + reach)

    def _variances(self, means: Floats) -> Floats:
        """Of one value at each mean: the pooled variance, or more if positive values vary with their size."""
        measured, envelope = self.evidence.measured(), self.question.envelope
        pooled = np.full(len(means), measured.scatter.sum() / (measured.n - 1).sum())
        if envelope is None or envelope.ratio is None:
            return pooled
        relative = (measured.scatter / measured.mean**2).sum() / (measured.n - 1).sum()
        return np.asarray(np.maximum(pooled, relative * means**2))
