"""The index as a table over the lattice, and its look-up, which the simulator compiles."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cutline.model.noise import Noise, own_dispersion, trials_per_value
from cutline.model.population import Population, lines_of
from cutline.policies.auto.lattice import Lattice
from cutline.policies.base import UNMEASURED, compilable
from cutline.question import Floats

# Items that are all but certain take turns.
_LEAST_PRICE = 1e-15

compilable(own_dispersion)
compilable(trials_per_value)


class Table(NamedTuple):
    """`index` is −ln(price of a trial) by row, node, and how many rows on the tickets that are out reach.

    The sequences are flat: NumPy arrays for compiled code, or memory views, which Python reads faster.
    """

    noise: Noise
    origin: float
    lines: Any
    t: Any
    sizes: Any
    m: Any
    index: Any
    width: int
    depth: int
    last_row: int

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        noise = self.noise
        if n == 0:
            if out == 0:
                return UNMEASURED
            return _in_row(self, 0, 0.0, out / noise.dispersion) + math.log(noise.dispersion)
        m = (self.origin - noise.low + total / n) / noise.span
        if noise.bounded:
            m = min(max(m, 0.0), 1.0)
        worth = trials_per_value(noise, n, m, max(squares - total * total / n, 0.0))
        t, ahead = max(n * worth, self.t[1]), out * worth
        if t >= self.t[self.last_row]:
            # This deep the prior no longer matters, and the price at a given z falls as 1/t.
            ratio = t / self.t[self.last_row]
            line = self.lines[0]
            for other in self.lines:
                line = other if abs(m - other) < abs(m - line) else line
            m = line + (m - line) * math.sqrt(ratio)
            return _in_row(self, self.last_row, m, ahead / ratio) + math.log(ratio / worth)
        row, share = _locate(self.t, 1, self.last_row, t)
        index = _in_row(self, row, m, ahead)
        if share > 0.0:
            index += share * (_in_row(self, row + 1, m, ahead) - index)
        return index - math.log(worth)

    def for_python(self) -> Table:
        views: Any = {name: memoryview(getattr(self, name)) for name in ("lines", "t", "sizes", "m", "index")}
        return self._replace(**views)


def tabulate(population: Population, lattice: Lattice, prices: Floats, origin: float) -> Table:
    """`prices` has shape (rows, nodes, depth). A depth of 1 serves where no ticket is ever out."""
    least = _LEAST_PRICE / np.maximum(lattice.t, lattice.t[1])[:, None, None]
    return Table(
        noise=population.noise,
        origin=origin,
        lines=lines_of(population.question, population.noise),
        t=lattice.t,
        sizes=lattice.sizes,
        m=lattice.m.ravel(),
        index=-np.log(np.maximum(prices, least)).ravel(),
        width=prices.shape[1],
        depth=prices.shape[2],
        last_row=lattice.last_row,
    )


@compilable
def _in_row(table: Table, row: int, m: float, ahead: float) -> float:
    node, share = _locate(table.m, row * table.width, row * table.width + table.sizes[row] - 1, m)
    at, further, beyond = node * table.depth, 0.0, 0.0
    if ahead > 0.0:
        last = min(row + table.depth, len(table.t)) - 1
        target, further = _locate(table.t, row, last, table.t[row] + ahead)
        at += target - row
        beyond = max((table.t[row] + ahead) / table.t[last] - 1.0, 0.0)
    index = _between(table.index, at, further)
    if share > 0.0:
        index += share * (_between(table.index, at + table.depth, further) - index)
    return index + beyond


@compilable
def _between(values: Any, at: int, share: float) -> float:
    value: float = values[at] + share * (values[at + 1] - values[at]) if share > 0.0 else values[at]
    return value


@compilable
def _locate(points: Any, first: int, last: int, x: float) -> tuple[int, float]:
    """The point at or before x, and x's share of the way to the next. Past an end, that end."""
    if x <= points[first]:
        return first, 0.0
    if x >= points[last]:
        return last, 0.0
    while last - first > 1:
        middle = (first + last) >> 1
        if points[middle] <= x:
            first = middle
        else:
            last = middle
    return first, (x - points[first]) / (points[last] - points[first])
