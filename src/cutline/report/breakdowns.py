"""Small tables of estimates with intervals: where the mean crosses the line, its groups, and pass@k."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cutline.errors import CutlineError
from cutline.items.features import features_of, given_name
from cutline.model.estimates import Estimate
from cutline.report.facts import Facts
from cutline.report.text import are_dates, feature_text
from cutline.results.crossing import KEYS
from cutline.results.display.crossing import crossing_cells
from cutline.results.landscape import is_smooth
from cutline.results.result import analysis_of
from cutline.wording import counted, printable, share_text

_MOST_ROWS, _MOST_GROUPINGS, _SETTINGS_OF_MANY = 60, 3, 5
_TRIES = (1, 5, 10)
# Unless the means are one surface, a crossing is shown along a feature that explains this share of them.
_LEAST_HELP = 0.3


class Row(NamedTuple):
    name: str
    estimate: str
    interval: str
    note: str = ""


class Breakdown(NamedTuple):
    key: str
    title: str
    caption: str
    headings: tuple[str, str, str]
    rows: list[Row]


def breakdowns(facts: Facts) -> list[Breakdown]:
    return list(filter(None, [_crossings(facts), *_groups(facts)])) if facts.has_verdicts else []


def _headings(facts: Facts, name: str, estimate: str) -> tuple[str, str, str]:
    return name, estimate, f"{share_text(facts.verdicts.confidence)} range"


def _row(facts: Facts, name: str, mean: Estimate, note: str = "") -> Row:
    if mean.estimate is None:
        return Row(name, "unknown", "", note)
    return Row(name, *facts.texts(mean.estimate, mean.low, mean.high), note)


def _groups(facts: Facts) -> list[Breakdown]:
    """A table for each of the first text features that have few enough groups, the worst group first."""
    found, comparison, n = list[Breakdown](), facts.comparison, facts.verdicts.columns["n"]
    for name, column in features_of(facts.items).items():
        if column.dtype != object or not 1 < len(set(column.tolist())) <= min(_MOST_ROWS, len(column) // 2):
            continue
        means, sign = facts.result.overall_by(name), -1 if comparison and comparison.lower_is_better else 1
        rows = []
        for group in sorted(means, key=lambda group: sign * (means[group].estimate or 0.0)):
            members = column == group
            note = counted(int(members.sum()), "item") + ("" if n[members].any() else ", not measured")
            rows.append(_row(facts, "unknown" if group is None else printable(group, 80), means[group], note))
        what, shown = "change" if comparison else "mean", printable(name)
        headings = _headings(facts, shown, what.capitalize())
        found.append(Breakdown(f"by-{len(found)}", f"The overall {what} by {shown}", "", headings, rows))
        if len(found) == _MOST_GROUPINGS:
            break
    return found


def pass_rates(facts: Facts) -> Breakdown | None:
    """Only for repeated tries that pass or fail, which raters' answers and a simulation's grid are not."""
    result = facts.result
    if not (facts.has_verdicts and facts.question.scale.is_yes_no and facts.verdicts.columns["n"].max() > 1):
        return None
    if result.raters or not analysis_of(result).has_population or is_smooth(analysis_of(result)):
        return None
    caption = "The share of the items that would give at least one yes in so many tries, also called pass@k."
    rows = [_row(facts, f"pass@{tries}", result.pass_at(tries)) for tries in _TRIES]
    return Breakdown("pass-at", "With several tries", caption, _headings(facts, "Tries", "Share"), rows)


def _crossings(facts: Facts) -> Breakdown | None:
    """Along the map's axis with the most distinct values, for each value on its other axis."""
    if (found := facts.map) is None or facts.question.is_learned or facts.verdicts.is_exact:
        return None
    features = features_of(facts.items)
    levels = {
        axis.name: np.unique(features[axis.name][~np.isnan(features[axis.name])]) for axis in found.axes
    }
    along, *others = sorted(levels, key=lambda name: (-len(levels[name]), not _is_whole(levels[name])))
    if not (
        is_smooth(analysis_of(facts.result)) or facts.result.helped.get(given_name(along), 0) >= _LEAST_HELP
    ):
        return None
    settings: list[dict[str, Any]] = [{}]
    if others and len(levels[others[0]]) > _MOST_ROWS:
        shares = (np.arange(_SETTINGS_OF_MANY) + 0.5) / _SETTINGS_OF_MANY
        settings = [{others[0]: float(f"{value:.3g}")} for value in np.quantile(levels[others[0]], shares)]
    try:
        crossings = [row for at in settings for row in facts.result.crossing(along, at=found.fixed | at)]
    except CutlineError:
        # A feature is named like a crossing's own keys, or the others have too many settings.
        return None
    if len(crossings) > 2 * _MOST_ROWS or all(row["estimate"] is None for row in crossings):
        return None
    names = [name for name in crossings[0] if name not in KEYS and name not in found.fixed]
    rows = []
    for row in crossings:
        texts, estimate, interval = crossing_cells({name: row[name] for name in (*names, *KEYS)})
        if row["estimate"] is not None and are_dates(levels[along]):
            estimate, low, high = (feature_text(float(row[key]), is_date=True) for key in KEYS[:3])
            interval = f"{low} to {high}"
        rows.append(Row(", ".join(texts) or "all", estimate, interval, row["note"] or ""))
    headings = _headings(facts, ", ".join(map(printable, names)) or "Items", printable(along))
    caption = f"At {found.fixed_text}." if found.fixed else ""
    return Breakdown(
        "crossing", f"Where the mean crosses the line, along {printable(along)}", caption, headings, rows
    )


def _is_whole(levels: Any) -> bool:
    """Of two features with as many values, a count, such as a sample's size, is likelier the one sought."""
    return bool((levels % 1 == 0).all())
