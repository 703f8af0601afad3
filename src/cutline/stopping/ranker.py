"""A ranker gives each item an index. The item with the smallest index is measured next."""

import math
from typing import Protocol

# This is under every index that a formula gives, so that unmeasured items can go first.
UNMEASURED = -1e300
# A ticket that completes a pair goes before all others, so that the two run back to back.
OWED = 4 * UNMEASURED
# The index of an item that is not to be asked for. A formula's own infinity counts as a little less.
NEVER = math.inf


class Ranker(Protocol):
    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        """The index of an item of a stratum, with these sums, and `out` values not yet returned."""
