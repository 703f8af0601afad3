"""What a study has seen, as kinds of value and goals get to read it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from cutline.arrays import Floats, Ints
from cutline.items import Items
from cutline.model.raters import Ratings
from cutline.scales.evidence import Evidence


class Entry(Protocol):
    """A ticket that is open, or whose result counts. `values` is empty until it has brought any."""

    @property
    def serial(self) -> int: ...
    @property
    def position(self) -> int: ...
    @property
    def state(self) -> str: ...
    @property
    def rater(self) -> str | None: ...
    @property
    def system(self) -> int | None: ...
    @property
    def free(self) -> bool: ...
    @property
    def values(self) -> list[float]: ...


class Samples(NamedTuple):
    """Raw values in order: of the items that vary most, and by position of a random sample of items."""

    varying: list[Floats]
    drawn: dict[int, Floats]


@dataclass(frozen=True)
class Observed:
    """All the items at one moment, for a fit or a result.

    Attributes:
        sums: each item's count of values, and their two sums.
        out: how many values each item's open tickets may bring.
        costs: what each item's next ticket is expected to cost, as a multiple of the typical cost.
        ratings, entries: the named raters' answers, and every ticket in order of issue. They are functions
            because they may have to read the study's history.
        seed: the study's, which fixes its order among ties.
        kept: what the kind of value keeps besides the sums, in its `view`.
        first_answers: with `kept`, the same view without the answers that a rater repeated, if any did.
        samples: the values themselves, of some of the items.
    """

    items: Items
    sums: Evidence
    out: Ints
    costs: Floats | None = None
    ratings: Callable[[], Ratings | None] = lambda: None
    entries: Callable[[], Sequence[Entry]] = tuple
    seed: int = 0
    kept: Any = None
    samples: Callable[[], Samples] = lambda: Samples([], {})
    first_answers: Observed | None = None

    def without_features(self) -> Observed:
        return replace(self, items=Items(self.items.ids))


class Live(Protocol):
    """One item at a time, as it is now, for ranking it again after each of its tickets."""

    def sums_of(self, position: int) -> tuple[int, float, float]: ...

    def entries_of(self, position: int) -> Sequence[Entry]:
        """In order of issue."""

    def cost_share_of(self, position: int) -> float:
        """The second system's share in the cost of a ticket of each."""
