"""What is believed about each item's true mean, before its own values are taken into account."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.evidence import Evidence
from cutline.items import Items
from cutline.model.noise import Noise
from cutline.model.population import Population, Posterior, fit_population
from cutline.question import Ints, Question


@dataclass(frozen=True, eq=False)
class Belief:
    """For each item a stratum, and for each stratum the population that its items are drawn from.

    The populations differ in their weights alone. `strata` is None where all items are alike.
    """

    populations: tuple[Population, ...]
    strata: Ints | None = None

    @property
    def noise(self) -> Noise:
        return self.populations[0].noise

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

    def as_data(self) -> dict[str, Any]:
        """What `from_data` reads back exactly. It is fit for JSON."""
        data = {
            "noise": self.noise.as_data(),
            "walls": self.populations[0].walls.tolist(),
            "populations": [population.weights.tolist() for population in self.populations],
        }
        if self.strata is not None:
            data["strata"] = base64.b64encode(
                zlib.compress(self.strata.astype(np.uint8).tobytes(), 1)
            ).decode()
        return data

    @classmethod
    def from_data(cls, question: Question, data: dict[str, Any]) -> Belief:
        noise, walls = Noise.from_data(data["noise"]), np.array(data["walls"])
        populations = tuple(Population(question, noise, walls, np.array(row)) for row in data["populations"])
        if "strata" not in data:
            return cls(populations)
        strata = np.frombuffer(zlib.decompress(base64.b64decode(data["strata"])), np.uint8)
        return cls(populations, strata.astype(np.int64))


def fit_belief(question: Question, items: Items, evidence: Evidence) -> Belief:
    """The model: from what is known about the items, and their values so far, to a belief."""
    return Belief((fit_population(question, evidence),))
