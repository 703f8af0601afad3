"""The default policy, which measures each item for as long as that is worth its cost."""

from __future__ import annotations

from typing import NamedTuple

from cutline.policies.base import Problem, distinct_kind


@distinct_kind
class Auto(NamedTuple):
    """An item's index is −ln of the highest price at which measuring it still pays. Nothing needs tuning."""

    def prepared(self, problem: Problem) -> Auto:
        return self
