"""Is there a heap: many items that share one mean, just outside a side?

The fitted population is smooth, so it spreads a heap into a hump, part of which lies across the line. The
values can hardly tell the two apart, but the count on each side is very different. So the hump is cut off at
the valleys on either side of it, and three mixtures are fitted by EM, with what is left as their base:

    base,        base + the hump,        base + a point mass at the likeliest mean outside the side.

There may be a heap if a likelihood-ratio test prefers the third to the first, and it is not much less likely
than the second.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.model.belief import Belief
from cutline.model.mixture import mixture_weights
from cutline.model.population import FADE_FROM, Population, States
from cutline.scales.evidence import Evidence

# Distances from the line are in standard errors of the items near it. A smooth fit spreads a heap over at
# least two of them each way, and a heap further off than the last place is plainly on its own side.
_VALLEYS, _PLACES = (2.0, 5.0), (0.0, 0.25, 0.5, 0.75, 1.0, 1.3, 1.6)
# Beyond each valley the smooth fit is in this many pieces, so that its own faults can be mended.
_PIECES = 4


class Proof(NamedTuple):
    """The least log-likelihood ratios of a heap: to the base alone, and to the hump."""

    over_base: float
    over_hump: float


# A test at the 5% level, and a margin that about nine true heaps in ten pass in made-up studies.
POSSIBLE = Proof(1.35, -1.0)
# A test at the 1% level, and a heap that is the best of the three fits.
LIKELY = Proof(2.7, 0.0)


def heaps_outside(belief: Belief, evidence: Evidence, side: int, proof: Proof) -> list[Population]:
    """For each edge of the side, the population with a heap just outside it, if there may be one.

    Strata are not searched: each is a hump by design, and has too few items to tell that from a heap.
    """
    population = belief.populations[0]
    if belief.strata is not None or np.count_nonzero(evidence.n) <= FADE_FROM:
        return []
    sample = States.of(population, evidence)
    edges, error = population.natural_edges, sample.standard_error(population)
    found = []
    for number, outward in ((side - 1, -1), (side, 1)):
        if 0 <= number < len(edges):
            edge = population.noise.mean_at(edges[number])
            distances = (population.means - edge) / (error * population.noise.variance(edge))
            if (weights := _with_heap(population, sample, distances, outward, proof)) is not None:
                found.append(replace(population, weights=weights))
    return found


def _with_heap(
    population: Population, sample: States, distances: Floats, outward: int, proof: Proof
) -> Floats | None:
    weights, widths = population.weights, np.diff(population.noise.mean_at(population.walls)) + 1e-300
    log_density, cells = np.log(weights / widths), np.arange(len(weights))
    left, right = (_valley(log_density, way * distances) for way in (-1, 1))
    if left == right:
        return None
    chord = np.interp(distances, distances[[left, right]], log_density[[left, right]])
    is_near = (cells >= left) & (cells <= right)
    floor = np.minimum(weights, np.exp(chord) * widths) * is_near
    pieces = [each for far in (cells[:left], cells[right + 1 :]) for each in np.array_split(far, _PIECES)]
    base = [floor, *(weights * np.isin(cells, piece) for piece in pieces)]

    def fit(*added: Floats) -> tuple[float, Floats]:
        """The parts' own weights count as one item, which keeps EM away from zero."""
        parts = np.array([*base, *added]) + 1e-30
        masses = parts.sum(axis=1)
        parts /= masses[:, None]
        fitted = mixture_weights(sample.likelihood @ parts.T, sample.counts, masses) @ parts
        return float(sample.counts @ np.log(sample.likelihood @ fitted)), fitted

    outside = np.where(outward * distances > 0, outward * distances, np.inf)
    places = np.unique([np.abs(outside - place).argmin() for place in _PLACES])
    hump = weights * is_near - floor
    mass = max(hump.sum(), weights[is_near].sum() / 2)
    likeliest, found = max((fit(mass * (cells == place)) for place in places), key=lambda each: each[0])
    return found if likeliest >= max(fit()[0] + proof.over_base, fit(hump)[0] + proof.over_hump) else None


def _valley(log_density: Floats, distances: Floats) -> int:
    """The cell of lowest density among the positive distances, but no nearer than a hump's edge."""
    nearest, furthest = _VALLEYS
    lowest = int(np.where((distances > 0) & (distances < furthest), log_density, np.inf).argmin())
    return lowest if nearest < distances[lowest] else int(np.abs(distances - nearest).argmin())
