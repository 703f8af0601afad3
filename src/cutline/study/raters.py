"""A study's raters: who answered what, and who is to get which ticket."""

from __future__ import annotations

import functools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from cutline.model.raters import Ratings
from cutline.scales.evidence import Evidence
from cutline.storage.store import Store
from cutline.storage.tickets import Record
from cutline.values.raters import Weighed

# This share of an exact rater's tickets are spot checks. Finding an item for one takes at most so many tries.
_SPOT_CHECKS, _TRIES = 0.4, 200


def ratings_of(store: Store) -> Ratings:
    """Of the raters who have an answer that counts, or an open ticket."""
    records = store.rated() if store.state.totals.has_raters else []
    told = [record for record in records if record.state == "told"]
    out = Counter(record.rater or "" for record in records if record.state == "open")
    names = sorted({*out, *(record.rater or "" for record in told)}, key=lambda name: (len(name), name))
    numbers = {name: number for number, name in enumerate(names)}

    def compared_on(record: Record) -> int:
        """With two systems the line is no bar for a single answer, so no rater is compared with another."""
        if record.system is None:
            return record.position
        return (2 * record.position + record.system) * len(names) + numbers[record.rater or ""]

    return Ratings(
        names,
        np.array([numbers[record.rater or ""] for record in told], np.int64),
        np.array(list(map(compared_on, told)), np.int64),
        np.array([record.value for record in told], float),
        np.array([out[name] for name in names], np.int64),
        _without_repeats(store, told),
    )


def first_answers(records: list[Record]) -> list[Record]:
    """Without the answers of a rater who had already answered that item, for that system."""
    firsts: dict[tuple[int, int | None, str], Record] = {}
    return [
        each
        for each in records
        if each.rater is None
        or each.state != "told"
        or firsts.setdefault((each.position, each.system, each.rater), each) is each
    ]


def _without_repeats(store: Store, told: list[Record]) -> Evidence | None:
    firsts = {record.serial for record in first_answers(told)}
    if not (repeats := [record for record in told if record.serial not in firsts]):
        return None
    whole = store.state.evidence()
    positions = np.array([record.position for record in repeats for _ in record.values])
    values = np.array([value for record in repeats for value in record.values]) - whole.origin
    n, total, squares = (np.bincount(positions, each, len(whole.n)) for each in (None, values, values**2))
    return Evidence(whole.n - n, whole.total - total, whole.squares - squares, whole.origin)


class _Seen:
    """Which of some raters have had each item. Items are looked up one by one, as they come up."""

    def __init__(self, store: Store, raters: list[str]) -> None:
        self._store, self._raters = store, raters
        self._by_item: defaultdict[int, set[str | None]] = defaultdict(set)
        # One look-up takes about as long as reading eight records. Past this many, reading all is quicker.
        self._lookups_left = store.state.totals.next_serial // 8 + 1

    def __getitem__(self, position: int) -> set[str | None]:
        if (
            self._lookups_left
            and position not in self._by_item
            and self._store.state.tallies.issued[position]
        ):
            self._note(self._store.records_of(position))
            self._lookups_left -= 1
            for rater in () if self._lookups_left else self._raters:
                self._note(self._store.rated(rater))
        return self._by_item[position]

    def _note(self, records: list[Record]) -> None:
        for record in records:
            # An expired ticket may yet be answered. A released one wasn't seen. A forgotten item is new.
            if record.state not in ("released", "forgotten"):
                self._by_item[record.position].add(record.rater)


class Shares:
    """Deals `n` tickets to raters as evenly as can be. An item is `in` it if all who have room have had it.

    Where raters are weighed, each ticket goes to the best who can take it, up to twice an even share. The
    most doubtful items come first, so those go to the best. An exact rater is the best, but is dear, and gets
    no more than an even share.
    """

    def __init__(self, store: Store, raters: list[str], n: int) -> None:
        self.seen, self.rater = _Seen(store, raters), raters[0] if len(raters) == 1 else None
        self._state, self._n, self._dealt = store.state, n, dict.fromkeys(raters, 0)
        self._each, self._extra = divmod(n, len(raters))
        self._exact = [name for name in raters if self._state.settings.kind.is_exact(name)]

    def spot_checks(self) -> Iterator[int]:
        """Items at random among those that others have answered, for a share of the exact raters' tickets.

        The most doubtful items alone would never show a mistake that all the other raters agree on.
        """
        state = self._state
        if not self._exact or state.settings.kind.is_exact(None):
            return
        draws, answered = random.Random(f"{state.settings.seed} {state.totals.next_serial}"), state.tallies.n
        wanted = int(_SPOT_CHECKS * self._n * len(self._exact) / len(self._dealt) + draws.random())
        for _ in range(_TRIES * wanted):
            position = draws.randrange(len(answered))
            if sum(self._dealt.values()) >= wanted:
                return
            if answered[position] and not set(self._takers(position)).isdisjoint(self._exact):
                yield position

    @functools.cached_property
    def _worth(self) -> dict[str, float]:
        """By the fit that the tickets are chosen by, which is made after this object is."""
        belief = self._state.fit and self._state.fit.belief
        if not isinstance(belief, Weighed):
            return dict.fromkeys(self._dealt, 0.0)
        worth = {name: round(belief.weighing.of(name).worth, 6) for name in self._dealt}
        return worth | dict.fromkeys(self._exact, math.inf)

    @functools.cached_property
    def _are_alike(self) -> bool:
        return len(set(self._worth.values()) - {math.inf}) <= 1

    def _takers(self, position: int) -> list[str]:
        even, seen = self._each + (self._extra > 0), self.seen[position]
        most = even if self._are_alike else 2 * self._n / len(self._dealt)
        return [
            name
            for name, dealt in self._dealt.items()
            if dealt < (even if name in self._exact else most) and name not in seen
        ]

    def __contains__(self, position: object) -> bool:
        return not self._takers(position)  # type: ignore[arg-type]

    def take(self, record: Record) -> None:
        takers = self._takers(record.position)
        record.rater = rater = min(takers, key=lambda name: (-self._worth[name], self._dealt[name]))
        self.seen[record.position].add(rater)
        self._dealt[rater] += 1
        self._extra -= self._dealt[rater] > self._each
