"""What more budget would buy."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cutline.policies.auto.outlook import outlook
from cutline.result import Result


def errors_with_more(result: Result, extras: Sequence[int]) -> list[float]:
    """The expected wrong verdicts after each number of further measurements, spent as `auto` spends them.

    It takes the learned prior as true, and lets items trade budget freely, so it leans hopeful for few items.
    """
    evidence = result._evidence
    demand, errors = outlook(result._population, evidence)
    # The lattice is coarse, so it supplies the fall in errors, and the result supplies the level.
    level = result.expected_errors if evidence.n.all() else errors[0]
    behind = max(int(evidence.n.sum()), 1)
    fall = np.interp(np.log(behind + np.array(extras)), np.log(behind + demand), np.log(errors + 1e-12))
    first = np.log(errors[0] + 1e-12)
    return [float(value) for value in level * np.exp(fall - first)]
