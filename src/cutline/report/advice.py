"""What to do next, each step with its command."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cutline.items.costs import typical_cost
from cutline.question import NO_SIDE
from cutline.report.facts import Facts
from cutline.report.summary import is_finished
from cutline.report.text import two_digits
from cutline.wording import amount_text, counted, expected_text, share_text

_MOST_NAMED, _LONGEST_NAME = 3, 120
# More budget is advised only if it would remove this share of the wrong verdicts.
_WORTH_IT = 0.1


class Step(NamedTuple):
    title: str
    reason: str
    command: str


def next_steps(facts: Facts) -> list[Step]:
    """Repairs come first, since they change what is worth measuring."""
    if facts.failures.are_serious:
        return [step for step in (_mend(facts), _set_aside(facts), _suspects(facts)) if step]
    return [step for step in (_suspects(facts), _set_aside(facts), _go_on(facts), _take(facts)) if step]


def _mend(facts: Facts) -> Step:
    failures, title = facts.failures, "Mend the failures first."
    command = f"cutline status {facts.argument} --history history.csv"
    if facts.failure_value is None or not (failures.reasons and failures.reasons[0].text):
        return Step(title, f"{failures.remedy} This lists every measurement, with its outcome.", command)
    return Step(
        title,
        f"{failures.remedy} If the items are not to blame, take back the failures, which count as values.",
        f"cutline edit {facts.argument} {_repeated('--retract-note', [failures.reasons[0].text], 'REASON')}",
    )


def _suspects(facts: Facts) -> Step | None:
    if not (names := [row["rater"] for row in facts.result.raters if row["suspect"]]):
        return None
    return Step(
        f"Check {counted(len(names), 'suspect rater')}.",
        "Their answers have little to do with the others'. If they are at fault, take the answers back.",
        f"cutline edit {facts.argument} {_repeated('--retract-rater', names, 'RATER')}",
    )


def _set_aside(facts: Facts) -> Step | None:
    if not (items := facts.result.set_aside):
        return None
    return Step(
        f"Look into {counted(len(items), 'item')} set aside.",
        "Their measurements kept failing. Once the cause is mended, take them up again.",
        f"cutline edit {facts.argument} {_repeated('--resume', items, 'ITEM')}",
    )


def _go_on(facts: Facts) -> Step | None:
    spending, study = facts.verdicts.spending, facts.argument
    if is_finished(facts):
        return None
    if facts.result.pending:
        return Step(
            f"Collect the {counted(facts.result.pending, 'ticket')} still out.",
            "Let the run finish, or read in the files that came back.",
            f"cutline tell {study} FILE",
        )
    if not facts.askable.any():
        return None
    price = 1.0 if facts.costs is None else typical_cost(facts.costs)
    if tickets := int(spending.remaining / price):
        return Step(
            "Go on measuring." if spending.spent else "Start measuring.",
            f"The budget has {amount_text(spending.remaining)} left. Run what made the study again, or hand "
            "out a round.",
            f"cutline ask {study} -n {min(tickets, len(facts.verdicts))} -o round.csv",
        )
    return _more_budget(facts, price)


def _more_budget(facts: Facts, price: float) -> Step | None:
    verdicts = facts.verdicts
    extra, errors = two_digits(max(verdicts.spending.spent, price)), verdicts.expected_errors
    if title := verdicts.goal.to_go_on(verdicts.judgement):
        reason = "The budget has ended."
    elif unjudged := int(np.sum(facts.askable & (verdicts.columns["side"] == NO_SIDE))):
        title, reason = "To cover every item", f"The budget ended with {unjudged:,} unmeasured."
    elif errors < 0.5:
        return None
    elif facts.forecast:
        extra, after = min(facts.forecast[1:], key=lambda pair: abs(pair[0] - extra))
        if after > (1 - _WORTH_IT) * errors:
            return None
        title = "To be surer"
        reason = (
            f"Another {amount_text(extra)} {facts.unit or 'of budget'} should bring the wrong verdicts from "
            f"{expected_text(errors)} to about {expected_text(after)}."
        )
    else:
        title, reason = "To be surer", "The budget has ended."
    return Step(
        f"{title}, add budget.",
        f"{reason} After adding, measure as before.",
        f"cutline edit {facts.argument} --add-budget {amount_text(extra).replace(',', '')}",
    )


def _take(facts: Facts) -> Step | None:
    question, status = facts.question, f"cutline status {facts.argument}"
    if not facts.verdicts.judged:
        return None
    if facts.result.guaranteed is not None:
        reason = "This writes them all to a table. The guarantee is about the column “side”, as it stands."
        return Step("Take the verdicts.", reason, f"{status} -o verdicts.csv")
    side = facts.sought
    if question.is_learned or facts.is_about_mean or not (chosen := facts.result.select(side=side)):
        return Step("Take the verdicts.", "This writes them all to a table.", f"{status} -o verdicts.csv")
    others = len(set(chosen) - set(facts.verdicts.ids_of(facts.verdicts.on(side))))
    precision = share_text(facts.verdicts.goal.precision)
    return Step(
        "Take the list." if facts.is_search else "Take a list that you can rely on.",
        f"This writes {counted(len(chosen), 'item')}, chosen so that {precision} of them should be "
        f"{facts.place(side)}."
        + (f" That leaves room for {counted(others, 'close call')} from outside." if others else ""),
        f"{status} --select {precision}{f' --side {side}' * (side != facts.verdicts.sought)} -o selected.csv",
    )


def _repeated(option: str, names: Sequence[object], placeholder: str) -> str:
    """The option for each name, if they are few and can be typed."""
    texts = list(map(str, names))
    if len(texts) > _MOST_NAMED or not all(
        each.isprintable() and len(each) <= _LONGEST_NAME for each in texts
    ):
        return f"{option} {placeholder}"
    return " ".join(f"{option} {shlex.quote(text)}" for text in texts)
