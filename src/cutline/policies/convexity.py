"""Which formulas have convex sublevel sets in (n, total). The simulator then skips most evaluations."""

from __future__ import annotations

from typing import Any, NamedTuple

from cutline.policies import APT, FWT, KLLSA, LSA, UCBE, OptKG
from cutline.policies.uniform import Count
from cutline.question import Question


class Convexity(NamedTuple):
    """The index is convex apart from a term `bend`·ln n, and at totals within `narrowest` of the line.

    Along a chord from n₀ to n₁, that term exceeds its ends by at most `bend`·ln²(n₁/n₀)/8.
    """

    bend: float = 0.0
    narrowest: float = 0.0


def convexity(formula: Any, question: Question) -> Convexity | None:
    if isinstance(formula, OptKG):
        # At any other line or prior, its index jumps where the guess turns.
        return Convexity(1.0, 0.5) if question.edges == (0.5,) and formula.a == formula.b else None
    if question.is_band or not isinstance(formula, (APT, FWT, KLLSA, LSA, UCBE, Count)):
        return None
    return Convexity(0.5 if isinstance(formula, KLLSA) else 0.0)
