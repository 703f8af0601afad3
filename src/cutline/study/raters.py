"""Tickets for named raters, none of whom gets an item twice."""

from __future__ import annotations

from collections.abc import Iterable

from cutline.errors import CutlineError, brief
from cutline.study.answers import checked_rater
from cutline.study.core import Core, HasCore, core_of, writes
from cutline.study.ratings import weighing_of
from cutline.study.tickets import ANSWERED, Record


class Shares:
    """Deals `n` tickets to raters as evenly as can be. An item is `in` it if no rater can take it.

    Where raters are weighed, each ticket goes to the best who can take it, up to twice an even share. The
    most doubtful items come first, so those go to the best.
    """

    def __init__(self, core: Core, raters: list[str], n: int) -> None:
        # An expired ticket may yet be answered. A released one wasn't seen, and a forgotten item is as new.
        self.had = {
            rater: {r.position for r in core.store.rated(rater) if r.state not in ("released", "forgotten")}
            for rater in raters
        }
        self._dealt = dict.fromkeys(raters, 0)
        self._each, self._extra = divmod(n, len(raters))
        self._worth = dict.fromkeys(raters, 0.0)
        if core.state.settings.weigh_raters:
            weighing = weighing_of(core.store)
            self._worth = {name: round(weighing.worth.get(name, weighing.usual_worth), 6) for name in raters}
            if len(set(self._worth.values())) > 1:
                self._each, self._extra = -(-2 * n // len(raters)), 0

    def _takers(self, position: int) -> list[str]:
        most = self._each + (self._extra > 0)
        return [
            name for name, dealt in self._dealt.items() if dealt < most and position not in self.had[name]
        ]

    def __contains__(self, position: object) -> bool:
        return not self._takers(position)  # type: ignore[arg-type]

    def take(self, record: Record) -> None:
        takers = self._takers(record.position)
        record.rater = rater = min(takers, key=lambda name: (-self._worth[name], self._dealt[name]))
        self.had[rater].add(record.position)
        self._dealt[rater] += 1
        self._extra -= self._dealt[rater] > self._each


def ask_raters(core: Core, n: int, raters: Iterable[object], lease: float | None) -> list[Record]:
    names = list(map(checked_rater, raters))
    if not names or len(set(names)) < len(names):
        raise CutlineError(f"Name each rater once, not {brief(names)}.")
    core.expire()
    n = min(n, core.state.totals.remaining)
    records = core.ask(n, lease, only=Shares(core, names, n))
    core.state.totals.has_raters |= bool(records)
    return records


@writes
def retract_rater(study: HasCore, rater: str) -> int:
    """Take back all of a rater's results, and return how many there were."""
    core = core_of(study)
    records = core.store.rated(checked_rater(rater))
    if not records:
        raise CutlineError(f"The study has no rater {brief(rater)}. Its history shows the raters' names.")
    results = [record for record in records if record.state in ANSWERED]
    core.withdraw(results, "retracted")
    return len(results)
