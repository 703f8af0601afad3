"""The table of every item, as data for the page's script. Items in the same state share a row of it."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from cutline.arrays import Bools
from cutline.items.features import features_of, given_name
from cutline.report.facts import STATUSES, Facts
from cutline.report.since import Since
from cutline.report.text import are_dates, decimals, feature_text
from cutline.scales.evidence import distinct
from cutline.wording import amount_text, number_text, percent, printable, share_text

_MARK_LABELS = {
    "found": "Found",
    "paused": "Paused",
    "set_aside": "Set aside",
    "failing": "With failures",
    "differs": "Verdict differs from before",
    "worse": "Surely worse",
    "better": "Surely better",
    "crossed": "Surely crossed the line",
}
# The marks that stand beside an item's name.
_BADGES = ("paused", "set_aside")
# Numbers keep this many digits more than are shown, to be sorted and downloaded.
_MORE_DIGITS = 5
# The download has the first features, and the table shows the first few of those.
_MOST_FEATURES, _MOST_FEATURES_SHOWN = 30, 3


class ItemTable:
    """`values` has the columns to sort by and download, and `texts` how those in `headings` are shown.

    Both have a place for each row, and `row_of` says which row an item has. `features` are by item.
    """

    def __init__(self, facts: Facts, since: Since | None) -> None:
        self._facts, columns = facts, facts.verdicts.columns
        self.marks = {name: mark for name, mark in _marks(facts, since).items() if mark.any()}
        names = ("side", "p_correct", "estimate", "low", "high", "n", "failed", "p_above")
        numbers = {name: columns[name] for name in names} | {"status": facts.status}
        if facts.costs is not None:
            numbers["ticket_cost"] = facts.costs
        for number in range(2 if facts.comparison else 0):
            numbers |= {
                f"{name}{number}": columns[f"{name}_by_system"][:, number] for name in ("n", "estimate")
            }
        if since is not None:
            numbers |= {"old_estimate": since.estimate, "old_side": since.side, **since.chances}
        keys = [np.nan_to_num(each, nan=-1e300, posinf=1e300, neginf=-1e300) for each in numbers.values()]
        firsts, self.row_of = distinct(*keys, *(mark.astype(np.int64) for mark in self.marks.values()))
        self.order = np.argsort(columns["p_correct"], kind="stable")
        self._rows = {name: column[firsts].tolist() for name, column in numbers.items()}
        self.values: dict[str, list[Any]] = {}
        self.texts: dict[str, list[str]] = {}
        self.headings: dict[str, str] = {}
        self._add_verdicts()
        if since is not None:
            self._add_earlier(since)
        named = [pair for pair in features_of(facts.items).items() if given_name(pair[0]) == pair[0]]
        self.features = dict(named[:_MOST_FEATURES])
        self._dates = {
            name for name, each in self.features.items() if each.dtype != object and are_dates(each)
        }
        self.feature_headings = {
            f"feature{k}": printable(name, 24)
            for k, name in enumerate(list(self.features)[:_MOST_FEATURES_SHOWN])
        }
        self.values |= {name: mark[firsts].astype(int).tolist() for name, mark in self.marks.items()}

    def _add_verdicts(self) -> None:
        facts, rows, scale = self._facts, self._rows, self._facts.question.scale
        self._add_side("side", "Verdict" if facts.comparison else "Side")
        self.values["status"] = [STATUSES[number] for number in rows["status"]]
        self._show("status", "Status", self.values["status"])
        self._add_chance("p_correct", "Chance right")
        estimates = list(zip(rows["estimate"], rows["low"], rows["high"], strict=True))
        self._places = [
            0 if math.isnan(each[0]) else decimals(scale, *each, facts.spread) for each in estimates
        ]
        for name in ("estimate", "low", "high"):
            self.values[name] = list(map(_rounded, rows[name], self._places))
        for number, system in enumerate(facts.comparison.names if facts.comparison else ()):
            self._add_system(number, system)
        texts = [facts.texts(*each) for each in estimates]
        self._show(
            "estimate", "Change" if facts.comparison else "Estimate", [estimate for estimate, _ in texts]
        )
        self._show("low", f"{share_text(facts.verdicts.confidence)} interval", [each for _, each in texts])
        self._add_plain("n", "Values", "{:,}".format)
        self._add_plain("failed", "Failed" if facts.result.failed else None, "{:,}".format)
        self._add_chance("p_above", None)
        if facts.costs is not None:
            rows["ticket_cost"] = [float(f"{cost:.12g}") for cost in rows["ticket_cost"]]
            self._add_plain("ticket_cost", "Cost of one", lambda cost: amount_text(float(f"{cost:.3g}")))

    def _add_system(self, number: int, system: str) -> None:
        """The columns have the names that `Result.records` gives them."""
        comparison, estimates = self._facts.comparison, self._rows[f"estimate{number}"]
        self.values[f"n_{system}"] = self._rows[f"n{number}"]
        self.values[f"estimate_{system}"] = [None if math.isnan(each) else each for each in estimates]
        texts = [
            comparison.value_text(each) if comparison and not math.isnan(each) else "" for each in estimates
        ]
        self._show(f"estimate_{system}", system, texts)

    def _add_earlier(self, since: Since) -> None:
        old, scale = self._rows["old_estimate"], self._facts.question.scale
        self.values["old_estimate"] = [None if math.isnan(each) else float(f"{each:.12g}") for each in old]
        if since.comparable and scale.bounded:
            texts = [self._facts.texts(each, scale.low, scale.high)[0] for each in old]
        elif since.comparable:
            texts = list(map(number_text, old, self._places))
        else:
            texts = ["" if math.isnan(each) else f"{each:.3g}" for each in old]
        self._show("old_estimate", "Before", texts)
        if "differs" in since.marks:
            self._add_side("old_side", "Was")
        for name in since.chances:
            self._add_chance(name, "Chance worse" if name == "p_worse" else None)

    def _show(self, name: str, heading: str | None, texts: list[str]) -> None:
        if heading is not None:
            self.headings[name], self.texts[name] = heading, texts

    def _add_plain(self, name: str, heading: str | None, text: Callable[[Any], str]) -> None:
        self.values[name] = self._rows[name]
        self._show(name, heading, list(map(text, self._rows[name])))

    def _add_side(self, name: str, heading: str) -> None:
        sides = (*self._facts.question.sides, None)
        self.values[name] = [sides[number] for number in self._rows[name]]
        self._show(name, heading, [self._facts.side_names.get(side, "") for side in self.values[name]])

    def _add_chance(self, name: str, heading: str | None) -> None:
        self.values[name] = [_rounded(chance, 2) for chance in self._rows[name]]
        self._show(name, heading, ["" if each is None else percent(each) for each in self.values[name]])

    @property
    def mark_options(self) -> list[tuple[str, str]]:
        return [(name, f"{_MARK_LABELS[name]} ({mark.sum():,})") for name, mark in self.marks.items()]

    def cells(self, position: int) -> dict[str, str]:
        """One item's texts, with its `id`, and the `classes` that give it its colour."""
        row, item = self.row_of[position], self._facts.items.ids[position]
        features = zip(self.feature_headings, self.features, strict=False)
        return {name: texts[row] for name, texts in self.texts.items()} | {
            **{
                key: printable(self._feature_text(name, self.features[name][position]))
                for key, name in features
            },
            "id": printable(item, sys.maxsize),
            "classes": f"{self.values['side'][row] or ''} {self.values['status'][row]}",
        }

    def _feature_text(self, name: str, value: object) -> str:
        return feature_text(value, is_date=name in self._dates)

    def _feature_data(self, name: str) -> dict[str, Any]:
        """A feature's distinct values, in order, with their texts; and the number of each item's."""
        column = self.features[name][self.order]
        is_text = column.dtype == object
        cells = np.array([cell or "" for cell in column], object) if is_text else column
        levels, codes = np.unique(cells, return_inverse=True)
        texts = [self._feature_text(name, level) for level in levels.tolist()]
        exact = is_text or name in self._dates
        return {
            "name": f"{name}_2" if name in ("item", *self.values) else name,
            "values": texts
            if exact
            else [level if math.isfinite(level) else "" for level in levels.tolist()],
            "texts": list(map(printable, texts))
            if name in list(self.features)[:_MOST_FEATURES_SHOWN]
            else [],
            "codes": codes.tolist(),
        }

    def place_of(self, position: int) -> int:
        """The number by which the page's script knows an item."""
        return int(np.argmax(self.order == position))

    def as_data(self, tickets: dict[int, Any]) -> dict[str, Any]:
        """The items come least sure first. `shown` has the ids that can't be shown as they are."""
        order, all_ids = self.order.tolist(), self._facts.items.ids
        ids = [str(all_ids[position]) for position in order]
        return {
            "ids": ids,
            "shown": {
                k: printable(text, sys.maxsize) for k, text in enumerate(ids) if not text.isprintable()
            },
            "rowOf": self.row_of[self.order].tolist(),
            "values": self.values,
            "texts": self.texts,
            "features": {f"feature{k}": self._feature_data(name) for k, name in enumerate(self.features)},
            "badges": {name: _MARK_LABELS[name].lower() for name in _BADGES if name in self.marks},
            "tickets": {k: tickets[position] for k, position in enumerate(order) if position in tickets},
        }


def _marks(facts: Facts, since: Since | None) -> dict[str, Bools]:
    def mask(positions: Any) -> Bools:
        return np.isin(np.arange(len(facts.verdicts)), positions)

    return {
        "found": mask(facts.found),
        "paused": facts.paused,
        "set_aside": mask(facts.items.positions_of(facts.result.set_aside)),
        "failing": facts.verdicts.columns["failed"] > 0,
        **({} if since is None else since.marks),
    }


def _rounded(value: float, places: int) -> float | None:
    return round(value, places + _MORE_DIGITS) if math.isfinite(value) else None
