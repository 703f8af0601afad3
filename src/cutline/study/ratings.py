"""Who answered what, from a study's history."""

from __future__ import annotations

from collections import Counter

import numpy as np

from cutline.errors import CutlineError
from cutline.evidence import Evidence
from cutline.items import Items
from cutline.model.raters import Ratings
from cutline.model.weighing import Weighing, weigh
from cutline.study.settings import Settings
from cutline.study.store import Store
from cutline.study.tickets import Record


def ratings_of(store: Store) -> Ratings:
    """Of the raters who have an answer that counts, or an open ticket."""
    records = store.rated() if store.state.totals.has_raters else []
    told = [record for record in records if record.state == "told"]
    out = Counter(record.rater or "" for record in records if record.state == "open")
    names = sorted({*out, *(record.rater or "" for record in told)}, key=lambda name: (len(name), name))
    numbers = {name: number for number, name in enumerate(names)}
    return Ratings(
        names,
        np.array([numbers[record.rater or ""] for record in told], np.int64),
        np.array([record.position for record in told], np.int64),
        np.array([record.value for record in told], float),
        np.array([out[name] for name in names], np.int64),
        _without_repeats(store, told),
        store.state.settings.weigh_raters,
    )


def _without_repeats(store: Store, told: list[Record]) -> Evidence | None:
    firsts: dict[tuple[int, str | None], Record] = {}
    if not (repeats := [r for r in told if firsts.setdefault((r.position, r.rater), r) is not r]):
        return None
    whole = store.state.evidence()
    positions = np.array([record.position for record in repeats for _ in record.values])
    values = np.array([value for record in repeats for value in record.values]) - whole.origin
    n, total, squares = (np.bincount(positions, each, len(whole.n)) for each in (None, values, values**2))
    return Evidence(whole.n - n, whole.total - total, whole.squares - squares, whole.origin)


def weighing_of(store: Store) -> Weighing:
    return weigh(ratings_of(store), store.state.evidence())


def check_weighable(settings: Settings, items: Items) -> None:
    """The weighed answers alone decide, and only between a true yes and a true no."""
    if not settings.weigh_raters:
        return
    if (settings.scale, settings.threshold) != ("binary", 0.5):
        raise CutlineError(
            "weigh_raters needs yes/no values, and a threshold of 0.5. Change those, or leave it out."
        )
    clashes = {
        "a tolerance": settings.tolerance,
        "find": settings.find,
        "samples": settings.samples > 1,
        "until='settled'": settings.until == "settled",
        "costs, features or earlier studies": items.columns,
    }
    for what in filter(clashes.get, clashes):
        raise CutlineError(f"weigh_raters can't be used with {what}. Leave one of them out.")
