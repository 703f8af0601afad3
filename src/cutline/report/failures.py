"""How many measurements failed, when and why, tallied in one pass over a history of any length."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from cutline.items import ItemId
from cutline.masking import masker
from cutline.storage.tickets import ANSWERED
from cutline.study import Driver, reads
from cutline.wording import printable

_MOST_TALLIED, _MOST_SHOWN, _EXAMPLES, _LONGEST_REASON = 10_000, 8, 3, 240
_AT_A_TIME = 10_000
# Failures head the page once they are this share of all measurements, which can move many verdicts.
_SERIOUS_SHARE = 0.1
# A run of failures at the end is an outage if the earlier rate of failure makes it less likely than this.
_OUTAGE_CHANCE, _SHORTEST_OUTAGE = 1e-3, 3
_REMEDIES = {
    r"\b40[13]\b|unauthori[sz]ed|authenticat|forbidden|expired|api.?key": "Renew the key or its permissions.",
    r"\b429\b|rate.?limit|quota": "Raise the provider's limit, or make fewer calls at once.",
    r"timed? ?out": "Allow each measurement more time, or find what holds it up.",
    r"connect|\b50[234]\b": "Check that the service is up and can be reached.",
}


@dataclass(slots=True)
class Reason:
    """`items` are the first few that failed for it; `more_items` says whether there were others."""

    text: str
    count: int = 0
    items: list[ItemId] = field(default_factory=list)
    more_items: bool = False


@dataclass(frozen=True)
class Failures:
    """`count` of the `total` measurements failed. So did the last `outage` of them, `since` that time."""

    count: int = 0
    total: int = 0
    outage: int = 0
    since: datetime | None = None
    reasons: list[Reason] = field(default_factory=list)

    @property
    def are_serious(self) -> bool:
        return bool(self.outage) or self.count >= max(_SERIOUS_SHARE * self.total, 1)

    @property
    def headline(self) -> str:
        if self.count == self.total:
            return "Every measurement failed"
        if self.outage:
            return f"The last {self.outage:,} measurements failed"
        return f"{min(self.count / self.total, 0.99):.0%} of the measurements failed"

    @property
    def remedy(self) -> str:
        reason = self.reasons[0].text if self.reasons else ""
        known = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, reason, re.IGNORECASE))
        return next(known, "Find the cause, and mend it.")


@reads
def failures_of(study: Driver, *, notes: bool) -> Failures:
    """Without `notes` it has no reasons."""
    ids, mask, reasons = study.items.ids, masker(), dict[str, Reason]()
    serials, times, failed = range(1, study.totals.next_serial), [], []
    for start in range(0, len(serials), _AT_A_TIME):
        for record in study.records(serials[start : start + _AT_A_TIME]):
            if record.state in ANSWERED:
                times.append(record.time)
                failed.append(record.state == "failed")
            if record.state == "failed" and notes:
                text = printable(" ".join(mask(record.note or "").split()), _LONGEST_REASON)
                if text in reasons or len(reasons) < _MOST_TALLIED:
                    _count(reasons.setdefault(text, Reason(text)), ids[record.position])
    order, count, total = np.argsort(times, kind="stable"), sum(failed), len(failed)
    run = int(np.cumprod(np.array(failed)[order][::-1]).sum())
    earlier_rate = (count - run + 1) / (total - run + 2)
    outage = run if run >= _SHORTEST_OUTAGE and earlier_rate**run < _OUTAGE_CHANCE else 0
    since = datetime.fromtimestamp(times[order[-outage]], UTC) if outage else None
    commonest = sorted(reasons.values(), key=lambda reason: -reason.count)[:_MOST_SHOWN]
    return Failures(count, total, outage, since, commonest)


def _count(reason: Reason, item: ItemId) -> None:
    reason.count += 1
    if item not in reason.items and len(reason.items) < _EXAMPLES:
        reason.items.append(item)
    reason.more_items |= item not in reason.items
