"""What is believed about each item's true mean, before its own values are taken into account."""

from __future__ import annotations

import base64
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cutline.evidence import Evidence, distinct
from cutline.features import earlier_of, features_of, given_name, has_features
from cutline.items import Items
from cutline.model.inputs import Inputs, inputs_from
from cutline.model.noise import Noise
from cutline.model.population import DETAIL, Population, Posterior, fit_population
from cutline.model.regression import predict
from cutline.model.strata import fit_strata
from cutline.question import Floats, Ints, Question, Scale

# Planning costs time for each stratum. A result can afford finer ones.
STRATA_FOR_PLANS, STRATA_FOR_RESULTS = 16, 64
_FEWEST_ITEMS = 8


@dataclass(frozen=True, eq=False)
class Belief:
    """For each item a stratum, and for each stratum the population that its items are drawn from.

    The populations differ in their weights alone. `strata` is None where all items are alike.
    `shares` says how much of the variance between the items each feature accounts for. It isn't stored.
    """

    populations: tuple[Population, ...]
    strata: Ints | None = None
    shares: dict[str, float] = field(default_factory=dict)

    @property
    def noise(self) -> Noise:
        return self.populations[0].noise

    @property
    def weights(self) -> Floats:
        """Shape (strata, cells)."""
        return np.array([population.weights for population in self.populations])

    def strata_of(self, items: int) -> Ints:
        """Items that were added since the fit stand in the first stratum."""
        known = np.zeros(0, np.int64) if self.strata is None else self.strata
        return np.pad(known, (0, items - len(known)))

    def members(self, strata: Ints) -> Iterator[tuple[Population, Ints]]:
        """Each population, and the positions in `strata` that belong to it."""
        for stratum, population in enumerate(self.populations):
            yield population, np.flatnonzero(strata == stratum)

    def posterior(self, evidence: Evidence, strata: Ints) -> Posterior:
        """For items with this evidence, in these strata. One with no value has its stratum's population."""
        sides = len(self.populations[0].question.sides)
        right, mean = np.empty((len(evidence), sides)), np.empty(len(evidence))
        for population, members in self.members(strata):
            right[members] = population.weights @ population.is_right
            mean[members] = self.noise.units.original(population.weights @ population.means)
            measured = members[evidence.n[members] > 0]
            right[measured], mean[measured] = population.posterior(evidence.take(measured))
        return Posterior(right, mean)

    def quantiles(self, evidence: Evidence, strata: Ints, levels: Floats) -> Floats:
        """Of the posteriors, in the scale's own units. The shape is (levels, K)."""
        firsts, state_of = distinct(evidence.n, evidence.total, evidence.squares, strata)
        found = np.empty((len(levels), len(firsts)))
        for population, members in self.members(strata[firsts]):
            found[:, members] = population.quantiles(evidence.take(firsts[members]), levels)
        return found[:, state_of]

    def pooled(self, items: int) -> Population:
        """The population of all the items together."""
        sizes = np.bincount(self.strata_of(items), minlength=len(self.populations))
        return replace(self.populations[0], weights=sizes @ self.weights / items)

    def as_data(self) -> dict[str, Any]:
        """What `from_data` reads back exactly. It is fit for JSON."""
        data = {
            "noise": self.noise.as_data(),
            "walls": self.populations[0].walls.tolist(),
            "populations": [population.weights.tolist() for population in self.populations],
        }
        if self.strata is not None:
            data["strata"] = packed(self.strata)
        return data

    @classmethod
    def from_data(cls, question: Question, data: dict[str, Any]) -> Belief:
        noise, walls = Noise.from_data(data["noise"]), np.array(data["walls"])
        populations = tuple(Population(question, noise, walls, np.array(row)) for row in data["populations"])
        if "strata" not in data:
            return cls(populations)
        return cls(populations, unpacked(data["strata"]))


def packed(numbers: Ints) -> str:
    """Short text for a number under 256 for each item."""
    return base64.b64encode(zlib.compress(numbers.astype(np.uint8).tobytes(), 1)).decode()


def unpacked(text: str) -> Ints:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).astype(np.int64)


def fit_belief(
    question: Question,
    items: Items,
    evidence: Evidence,
    strata: int = STRATA_FOR_PLANS,
    detail: float = DETAIL,
) -> Belief:
    """The model: from what is known about the items, and their values so far, to a belief.

    Features first predict each item's mean (`regression`), and then sort the items into `strata` at most.
    """
    # A search may end before many items are measured, and pays in values for all that it hasn't learned.
    # With features it measures the promising ones first, and those don't stand for the rest.
    learns_early = bool(question.goal.find) and not has_features(items)
    pooled = fit_population(question, evidence, detail, learns_early=learns_early)
    if not has_features(items) or np.count_nonzero(evidence.n) < _FEWEST_ITEMS:
        return Belief((pooled,))
    if items not in _INPUTS:
        _INPUTS[items] = _inputs(items, question.scale)
    noise = pooled.noise
    earlier = [_natural(noise, each.quantiles) for each in earlier_of(items) if each.quantiles is not None]
    prediction = predict(_INPUTS[items], _doubts(earlier, len(items)), noise, evidence)
    fitted = fit_strata(pooled, prediction, earlier, evidence, strata) if prediction.shares else None
    if fitted is None:
        return Belief((pooled,))
    return Belief(*fitted, prediction.shares)


def helped(belief: Belief, items: Items) -> dict[str, float]:
    """Each feature's share, by the name that the user gave it, the largest first."""
    shares = dict.fromkeys(map(given_name, [*features_of(items), *_earlier_names(items)]), 0.0)
    for name, share in belief.shares.items():
        shares[given_name(name)] += share
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


_INPUTS: weakref.WeakKeyDictionary[Items, Inputs] = weakref.WeakKeyDictionary()


def _earlier_names(items: Items) -> list[str]:
    """What `shares` calls the earlier studies."""
    count, taken = len(earlier_of(items)), features_of(items)
    names = ["earlier study"] if count == 1 else [f"earlier study {k + 1}" for k in range(count)]
    return [f"({name})" if name in taken else name for name in names]


def _inputs(items: Items, scale: Scale) -> Inputs:
    """An earlier study is one more feature: where it placed the item."""
    columns, noise = features_of(items), Noise(scale.bounded, scale.units(), 1.0, np.inf)
    for name, (estimate, quantiles) in zip(_earlier_names(items), earlier_of(items), strict=True):
        columns[name] = estimate if quantiles is None else _natural(noise, quantiles[len(quantiles) // 2])
    return inputs_from(columns)


def _natural(noise: Noise, values: Floats) -> Floats:
    working = noise.working(values)
    return noise.natural(working.clip(1e-12, 1 - 1e-12) if noise.bounded else working)


def _doubts(earlier: list[Floats], items: int) -> Floats:
    """An item that an earlier study was unsure of, or lacked, is predicted less well."""
    doubts = np.empty((len(earlier), items))
    for row, quantiles in zip(doubts, earlier, strict=True):
        middle = len(quantiles) // 2
        row[:] = ((quantiles[middle + 1] - quantiles[middle - 1]) / 2) ** 2
        known = ~np.isnan(row)
        row[~known] = row[known].mean() + quantiles[middle, known].var() if known.any() else 0.0
    return doubts
