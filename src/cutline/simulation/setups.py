"""The paper's six problems: yes/no items, with the threshold at ½."""

from __future__ import annotations

import re
from typing import NamedTuple

from cutline.errors import CutlineError, brief

THRESHOLD = 0.5


class Setup(NamedTuple):
    means: tuple[float, ...]
    budget: int


# Setups 1 to 3 are reconstructed, and the paper states no budget for Setups 4 to 6.
SETUPS: dict[int, Setup] = {
    1: Setup((0.2, 0.25, 0.3, 0.35, 0.45, 0.55, 0.65, 0.7, 0.75, 0.8), 1_000),
    2: Setup(tuple((405 + 10 * i) / 1000 for i in range(20)), 40_000),
    3: Setup((0.45,) * 5 + (0.505,) * 5, 100_000),
    4: Setup((0.2, 0.36, 0.392, 0.3984, 0.45, 0.55, 0.6016, 0.608, 0.64, 0.8), 1_000),
    5: Setup((0.4,) * 50 + (0.51,) * 50, 200_000),
    6: Setup(tuple((40 + i) / 100 for i in range(10)), 20_000),
}


def setup_number(name: str) -> int:
    """Read "Setup 1", or "setup1"."""
    found = re.fullmatch(r"setup[ _-]?([0-9])", name.strip(), re.IGNORECASE)
    if not found or int(found[1]) not in SETUPS:
        raise CutlineError(f"means must be a list, or a name from 'Setup 1' to 'Setup 6', not {brief(name)}.")
    return int(found[1])
