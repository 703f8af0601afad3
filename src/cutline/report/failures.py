"""Why measurements failed, tallied in one pass over a history of any length."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from cutline.items import ItemId
from cutline.results.display.text import printable

_MOST_TALLIED, _MOST_SHOWN, _EXAMPLES, _LONGEST_REASON = 10_000, 8, 3, 240


@dataclass(slots=True)
class Reason:
    """`items` are the first few that failed for it; `more_items` says whether there were others."""

    text: str
    count: int = 0
    items: list[ItemId] = field(default_factory=list)
    more_items: bool = False


def commonest_reasons(history: Iterable[dict[str, Any]], failed: int) -> list[Reason]:
    """Read as far as the last of the `failed` failures."""
    reasons: dict[str, Reason] = {}
    for row in islice((row for row in history if row["state"] == "failed"), failed):
        text = printable(" ".join((row["note"] or "").split()), _LONGEST_REASON)
        if text not in reasons:
            if len(reasons) == _MOST_TALLIED:
                continue
            reasons[text] = Reason(text)
        reason = reasons[text]
        reason.count += 1
        if row["item"] in reason.items:
            continue
        if len(reason.items) < _EXAMPLES:
            reason.items.append(row["item"])
        else:
            reason.more_items = True
    return sorted(reasons.values(), key=lambda reason: -reason.count)[:_MOST_SHOWN]
