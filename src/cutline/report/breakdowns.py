"""Small tables of estimates with intervals."""

from __future__ import annotations

from typing import NamedTuple

from cutline.report.facts import Facts


class Row(NamedTuple):
    name: str
    estimate: str
    interval: str


class Breakdown(NamedTuple):
    key: str
    title: str
    caption: str
    headings: tuple[str, str, str]
    rows: list[Row]


def breakdowns(facts: Facts) -> list[Breakdown]:
    return []
