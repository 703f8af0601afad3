"""The audit that a guarantee rests on, as a study keeps it, and what it shows once values are in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints, packed, unpacked
from cutline.guarantees.mistakes import Tail, tail_of, tail_so_far
from cutline.randomness import uniform_draws

# The order of doubt is kept as one of this many grades for each item, evenly spaced in the log of its rank.
_GRADES = 255


class Pool(NamedTuple):
    """The items that were unmeasured and predicted on a `side`, or with None on either.

    So many are `drawn`, to show that no more than the `allowed` mistakes are left. See `mistakes.py`.
    """

    side: int | None
    allowed: int
    alpha: float
    drawn: int
    most_found: int


class Audit(NamedTuple):
    """All that was fixed before the draw. `grades` are higher for surer items, and 0 for the measured ones.

    Each audit of a study has its own `number`, and takes its pools' error rates from what the last one left.
    """

    number: int
    alpha_left: float
    sides: Ints
    grades: Ints
    pools: list[Pool]

    def as_data(self) -> dict[str, Any]:
        pools = list(map(list, self.pools))
        return self._asdict() | {"sides": packed(self.sides), "grades": packed(self.grades), "pools": pools}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Audit:
        sides, grades = (np.asarray(unpacked(data[name])) for name in ("sides", "grades"))
        return cls(data["number"], data["alpha_left"], sides, grades, [Pool(*each) for each in data["pools"]])

    def members(self, pool: Pool, seed: int) -> tuple[Ints, Ints]:
        """The pool's positions, surest first; and the places in that order that are drawn, as they come."""
        ties, draws = (uniform_draws(seed, 2 * self.number + k, len(self.sides)) for k in (4, 5))
        positions = np.flatnonzero((self.grades > 0) & is_on(self.sides, pool.side))
        positions = positions[np.argsort(ties[positions] - self.grades[positions], kind="stable")]
        return positions, np.argsort(draws[positions], kind="stable")[: pool.drawn]


def is_on(sides: Ints, side: int | None) -> Bools:
    return np.full(len(sides), True) if side is None else np.asarray(sides == side)


def grades_of(worth: Floats, known: Bools) -> Ints:
    """The unknown item that is most worth measuring gets 1."""
    unknown, grades = np.flatnonzero(~known), np.zeros(len(known), np.int64)
    logs = np.log(np.arange(len(unknown)) + 10.0) - np.log(10.0)
    grades[unknown[np.argsort(-worth[unknown], kind="stable")]] = 1 + (_GRADES - 1) * logs / logs.max(
        initial=1
    )
    return grades


class Finding(NamedTuple):
    """What an audit shows of the unmeasured items on a side.

    Those that it has `covered` hold at most so many `mistakes`, and any of the `uncovered` may be wrong.
    `undone` has the positions that were drawn and have no value yet, in the order of the draw.
    """

    covered: Ints
    mistakes: int
    uncovered: Ints
    undone: Ints

    @property
    def bound(self) -> int:
        return self.mistakes + len(self.uncovered)


def finding(
    audit: Audit | None, side: int | None, sides: Ints, known: Bools, seed: int, *, so_far: bool = False
) -> Finding:
    """`sides` has the true side of each `known` item. `so_far` reads an audit that was cut short."""
    positions, undone, tail = np.zeros(0, np.int64), np.zeros(0, np.int64), Tail(np.zeros(0, bool), 0)
    for pool in audit.pools if audit else ():
        if audit and pool.side == side and pool.drawn:
            positions, draws = audit.members(pool, seed)
            is_known = known[positions]
            wrong, undone = (
                is_known & (sides[positions] != audit.sides[positions]),
                positions[draws[~is_known[draws]]],
            )
            if so_far:
                # The draw's start is a random sample too. It ends where the values thin out.
                draws = draws[: np.r_[0, np.cumsum(np.where(is_known[draws], 1, -4))].argmax()]
            drawn = np.isin(np.arange(len(positions)), draws)
            tail = (
                tail_so_far(drawn, is_known, wrong, pool.alpha)
                if so_far
                else tail_of(drawn, is_known, wrong, pool.allowed, pool.most_found)
            )
    uncovered = ~known & is_on(sides, side)
    uncovered[positions[tail.covered]] = False
    return Finding(positions[tail.covered], tail.mistakes, np.flatnonzero(uncovered), undone)
