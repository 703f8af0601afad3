"""The index −ln(price) as a table over the lattice, with linear interpolation in t, m and the tickets out.

A live study runs the look-up in Python, and the simulator compiles the same code.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.compilable import compilable
from cutline.model.belief import Belief
from cutline.model.noise import Noise, own_dispersion, trials_per_value
from cutline.model.population import lines_of
from cutline.scales.base import working
from cutline.scales.evidence import scatter_of
from cutline.stopping.lattice import Lattice
from cutline.stopping.ranker import UNMEASURED

# Prices under this, divided by t, are rounding error. Items that are so certain are measured in turn.
_LEAST_PRICE = 1e-15

compilable(own_dispersion)
compilable(trials_per_value)


class IndexTable(NamedTuple):
    """`indexes` holds −ln(price of a trial), flattened from the shape (strata, rows, width, depth).

    `t`, `sizes`, `m` (flattened too), `last_row` and `samples` are the lattice's. `lines` are in working
    units. Unless it goes first, an unmeasured item is ranked by row 0 of its stratum. The simulator
    marks an audited item, which goes first, by giving ~stratum.
    """

    noise: Noise
    origin: float
    lines: Floats
    t: Floats
    sizes: Ints
    m: Floats
    indexes: Floats
    width: int
    depth: int
    last_row: int
    unmeasured_first: bool
    samples: int

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        noise, is_audited, stratum = self.noise, stratum < 0, max(stratum, ~stratum)
        if n == 0:
            if out == 0 and (self.unmeasured_first or is_audited):
                return UNMEASURED
            return _in_row(self, stratum, 0, 0.0, out / noise.dispersion) + math.log(noise.dispersion)
        m = working(noise.units, self.origin) + total / (n * noise.units.span)
        if noise.bounded:
            m = min(max(m, 0.0), 1.0)
        elif n == 1 and out == 0 and not noise.fences[0] < m < noise.fences[1]:
            return UNMEASURED
        worth = trials_per_value(noise, n, m, scatter_of(n, total, squares))
        t, ahead = max(n * worth, self.t[1]), out * worth
        if n < self.samples:
            # The first row has a whole ticket's values. Keep the item's distance in standard errors.
            line = _nearest(self.lines, m)
            m = line + (m - line) * math.sqrt(n * worth / t)
        if t >= self.t[self.last_row]:
            # This deep the prior no longer matters, and the price at a given z falls as 1/t.
            ratio = t / self.t[self.last_row]
            line = _nearest(self.lines, m)
            m = line + (m - line) * math.sqrt(ratio)
            return _in_row(self, stratum, self.last_row, m, ahead / ratio) + math.log(ratio / worth)
        row, share = _locate(self.t, 1, self.last_row, t)
        index = _in_row(self, stratum, row, m, ahead)
        if share > 0.0:
            index += share * (_in_row(self, stratum, row + 1, m, ahead) - index)
        return index - math.log(worth)


def tabulate(
    belief: Belief, lattice: Lattice, prices: list[Floats], origin: float, unmeasured_first: bool
) -> IndexTable:
    """Each stratum's prices have shape (rows, nodes, depth). A depth of 1 serves where no ticket is out."""
    least = _LEAST_PRICE / np.maximum(lattice.t, lattice.t[1])[:, None, None]
    # Tens of megabytes, so they are written in place.
    indexes = np.empty((len(prices), *prices[0].shape))
    for part, price in zip(indexes, prices, strict=True):
        np.negative(np.log(np.maximum(price, least, out=part), out=part), out=part)
    return IndexTable(
        # The look-up needs no curve, and compiled code wants one type.
        noise=belief.noise._replace(curve=None),
        origin=origin,
        lines=lines_of(belief.question, belief.noise),
        t=lattice.t,
        sizes=lattice.sizes,
        m=lattice.m.ravel(),
        indexes=indexes.ravel(),
        width=prices[0].shape[1],
        depth=prices[0].shape[2],
        last_row=lattice.last_row,
        unmeasured_first=unmeasured_first,
        samples=lattice.samples,
    )


@compilable
def _nearest(lines: Floats, m: float) -> float:
    line: float = lines[0]
    for other in lines:
        line = other if abs(m - other) < abs(m - line) else line
    return line


@compilable
def _in_row(table: IndexTable, stratum: int, row: int, m: float, ahead: float) -> float:
    node, share = _locate(table.m, row * table.width, row * table.width + table.sizes[row] - 1, m)
    at, further, beyond = (stratum * len(table.m) + node) * table.depth, 0.0, 0.0
    if ahead > 0.0 and table.depth > 1:
        last = min(row + table.depth, len(table.t)) - 1
        target, further = _locate(table.t, row, last, table.t[row] + ahead)
        at += target - row
        beyond = max((table.t[row] + ahead) / table.t[last] - 1.0, 0.0)
    index = _between(table.indexes, at, further)
    if share > 0.0:
        index += share * (_between(table.indexes, at + table.depth, further) - index)
    return index + beyond


@compilable
def _between(values: Floats, at: int, share: float) -> float:
    value: float = values[at] + share * (values[at + 1] - values[at]) if share > 0.0 else values[at]
    return value


@compilable
def _locate(points: Floats, first: int, last: int, x: float) -> tuple[int, float]:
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
