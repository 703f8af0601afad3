"""What a study can be after. `base.py` says what a goal does, and each has a file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cutline.errors import CutlineError
from cutline.goals.base import Goal
from cutline.goals.find import Find
from cutline.goals.guarantee import Guaranteed
from cutline.goals.overall import Overall, OverallSide
from cutline.goals.settled import Settled
from cutline.goals.top import Top

GOALS: tuple[type[Goal], ...] = (Settled, Top, Find, Overall, OverallSide, Guaranteed)


def goal_for(settings: Mapping[str, Any]) -> Goal:
    """The one that a study's settings ask for; by default, every item's side of a line."""
    goals = [goal for each in GOALS if (goal := each.of(settings)) is not None]
    if len(goals) > 1:
        names = " and ".join(goal.name for goal in goals)
        raise CutlineError(f"{names} don't go together: they ask different questions. Give one of them.")
    return goals[0] if goals else Goal()
