"""`overall_by` and `pass_at`, as text and as JSON data."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from cutline.model.estimates import Estimate
from cutline.results.display.text import estimate_numbers
from cutline.wording import printable, text_table


def breakdown_text(feature: str, groups: dict[Any, Estimate], passes: dict[int, Estimate]) -> list[str]:
    """A table for each of the two that was asked for."""
    by_group = [
        _cells("(none)" if group is None else printable(group), each) for group, each in groups.items()
    ]
    by_tries = [_cells(f"pass@{k}", each) for k, each in passes.items()]
    tables = ((printable(feature), "mean", by_group), ("", "share", by_tries))
    return [text_table((first, second, "interval"), rows) for first, second, rows in tables if rows]


def _cells(name: str, found: Estimate) -> tuple[str, str, str]:
    estimate, low, high = estimate_numbers(found)
    return (
        name,
        "" if found.estimate is None else estimate,
        "unbounded" if math.isinf(found.low) else f"{low} to {high}",
    )


def breakdown_data(groups: dict[Any, Estimate], passes: dict[int, Estimate]) -> dict[str, Any]:
    """Lists, since the keys of a JSON object can only be text."""
    lists = {
        "overall_by": [{"group": group, **_data(each)} for group, each in groups.items()],
        "pass_at": [{"k": k, **_data(each)} for k, each in passes.items()],
    }
    return {name: rows for name, rows in lists.items() if rows}


def _data(found: Estimate) -> dict[str, float | None]:
    return {name: None if x is None or math.isinf(x) else x for name, x in dataclasses.asdict(found).items()}
