"""Posteriors of items that each have one true value, such as a right answer, and no rate of their own."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.estimates import Estimate, Whole
from cutline.model.posteriors import Posteriors
from cutline.question import Question


class Truths(Posteriors):
    """Each item is truly yes with its chance in `p_yes`.

    The chances come from one model, and so err together. That adds `shared_variance` to the count of yeses.
    """

    def __init__(self, question: Question, p_yes: Floats, shared_variance: float) -> None:
        self.question, self.state_of = question, np.arange(len(p_yes))
        self._p_yes, self._shared_variance = p_yes, shared_variance

    @property
    def right(self) -> Floats:
        return np.column_stack([1 - self._p_yes, self._p_yes])

    @property
    def above(self) -> Floats:
        return self._p_yes

    @property
    def mean(self) -> Floats:
        return self._p_yes

    @property
    def walls(self) -> Floats:
        return np.array([0.0, 0.5, 1.0])

    @property
    def centres(self) -> Floats:
        return np.array([0.0, 1.0])

    def by_cell(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        yield self.state_of, np.ones_like(self.state_of), self.right

    def whole(self, confidence: float) -> Whole:
        from scipy.special import ndtri

        items, count = len(self._p_yes), float(self._p_yes.sum())
        variance = self._p_yes @ (1 - self._p_yes) + self._shared_variance
        reach = ndtri((1 + confidence) / 2) * math.sqrt(variance)
        low, high = max(math.floor(count - reach), 0), min(math.ceil(count + reach), items)
        counts = [Estimate(items - count, items - high, items - low), Estimate(count, low, high)]
        return Whole(Estimate(count / items, low / items, high / items), counts)
