"""A bound on the wrong verdicts among unmeasured items, from a random audit. It assumes nothing of any model.

Before the audit, fix each item's verdict, an order of the M items from surest to most doubtful, and the
number K of mistakes that may be left. Then measure n of them, drawn evenly at random. Walk along the order,
and stop just before the audit's (f + 1)th mistake. The claim is that the items so far, the tail, hold at most
K mistakes that the audit didn't draw. All the other items have to be measured.

If the claim is false, then of the first f + K + 1 mistakes in the order, the audit drew at most f. Those are
fixed items, so the chance of that is hypergeometric, and f is the largest number that keeps it within α:

    P(X ≤ f) ≤ α,    X ~ Hypergeometric(M, f + K + 1, n).

So the end of the tail is chosen after the audit at no cost, as in fixed-sequence testing. A good order makes
the tail long, and a bad one makes it short, but neither makes the claim any less true.
"""

from __future__ import annotations

import bisect
from typing import NamedTuple

import numpy as np

from cutline.arrays import Bools


def _is_unlikely(items: int, drawn: int, found: int, allowed: int, alpha: float) -> bool:
    """Whether an audit would hardly find so few, if it had left more than the `allowed` mistakes."""
    from scipy.stats import hypergeom

    mistakes = found + allowed + 1
    return mistakes > items or bool(hypergeom.cdf(found, items, mistakes, drawn) <= alpha)


def most_found(items: int, drawn: int, allowed: int, alpha: float) -> int:
    """f: the most mistakes that the audit may find in the tail. It is −1 if even none is too many."""
    numbers = range(min(drawn, items - allowed - 1) + 1)
    return bisect.bisect(numbers, False, key=lambda f: not _is_unlikely(items, drawn, f, allowed, alpha)) - 1


def fewest_drawn(items: int, found: int, allowed: int, alpha: float) -> int:
    """n: the smallest audit that may find so many."""
    return bisect.bisect(range(items), False, key=lambda n: _is_unlikely(items, n, found, allowed, alpha))


def fewest_allowed(items: int, drawn: int, found: int, alpha: float) -> int:
    """K: the bound for a tail that was fixed beforehand, in which the audit has `found` so many."""
    return bisect.bisect(range(items), False, key=lambda k: _is_unlikely(items, drawn, found, k, alpha))


class Tail(NamedTuple):
    """The unmeasured items that an audit vouches for, and the most `mistakes` that they hold."""

    covered: Bools
    mistakes: int


def tail_of(drawn: Bools, known: Bools, wrong: Bools, allowed: int, found: int) -> Tail:
    """The arrays are in the order, surest first. `found` is f. A drawn item with no value counts as wrong."""
    suspects = np.flatnonzero(drawn & (wrong | ~known))
    end = 0 if found < 0 else suspects[found] if found < len(suspects) else len(drawn)
    undrawn = ~drawn & (np.arange(len(drawn)) < end)
    left, covered = allowed - int(np.count_nonzero(undrawn & known & wrong)), undrawn & ~known
    # If more mistakes than were allowed have come to light, the audit was one of the unlucky ones.
    return Tail(covered & (left >= 0), min(max(left, 0), int(np.count_nonzero(covered))))


def tail_so_far(drawn: Bools, known: Bools, wrong: Bools, alpha: float) -> Tail:
    """For an audit that was cut short. The tail is all the items, so it doesn't depend on what was found.

    The mistakes that were measured outside the audit come off the bound.
    """
    found = int(np.count_nonzero(drawn & (wrong | ~known)))
    allowed = fewest_allowed(len(drawn), int(np.count_nonzero(drawn)), found, alpha)
    return tail_of(drawn, known, wrong, allowed, found)
