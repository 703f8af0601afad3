"""The top of the page: the answer, how sure it is, and the figures that go with it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.question import NO_SIDE
from cutline.report.facts import FEWEST_ERRORS, STATUSES, Facts
from cutline.report.text import about, roughly
from cutline.results.display.text import count_range
from cutline.results.result import analysis_of
from cutline.wording import amount_text, counted, share_text

# Errors lean if one kind outnumbers the other by this factor, and by at least one.
_LEAN = 1.25


class Figure(NamedTuple):
    key: str
    label: str
    value: str
    remark: str


class SideCount(NamedTuple):
    """The verdicts on one side. `counts` has those of each status, and they add up to `total`."""

    side: str
    total: int
    counts: dict[str, int]


def headline(facts: Facts) -> str:
    verdicts = facts.verdicts
    if facts.failures.are_serious:
        return facts.failures.headline
    if facts.comparison and verdicts.spending.spent + verdicts.judged:
        return facts.comparison.headline(facts.result.overall).removesuffix(".")
    return _answer(facts) if verdicts.judged else "Nothing has been measured yet"


def _answer(facts: Facts) -> str:
    verdicts, comparison = facts.verdicts, facts.verdicts.given_comparison
    if facts.is_about_mean and facts.question.is_learned:
        return f"{verdicts.goal.headline(verdicts.judgement)} is {_overall_texts(facts)[0]}"
    if comparison is None or facts.is_search or facts.is_about_mean:
        return verdicts.goal.headline(verdicts.judgement)
    count = int(verdicts.on(facts.sought).sum())
    lines = " and ".join(map(comparison.change_text, facts.question.edges))
    return (
        f"{count:,} of {counted(len(verdicts), 'item')} {'is' if count == 1 else 'are'} "
        f"{facts.place(facts.sought)}, with the line{'s' * facts.question.is_band} at {lines}"
    )


def sureness(facts: Facts) -> list[str]:
    """Sentences, of which the first matters most."""
    verdicts, question = facts.verdicts, facts.question
    place = facts.place(facts.sought)
    if not facts.has_verdicts:
        asked = f"which of {counted(len(verdicts), 'item')} are {place}"
        return [f"The study asks {'for the overall mean' if facts.is_about_mean else asked}."]
    if facts.is_about_mean:
        estimate, interval = _overall_texts(facts)
        sentences = [
            f"The best guess is {estimate}, and the {share_text(verdicts.confidence)} range is {interval}."
        ]
    elif facts.is_search:
        wrong = float(np.sum(1 - analysis_of(facts.result).chance_of(1)[facts.found]))
        sentences = [_wrong_among(wrong) if len(facts.found) else "No item is sure enough yet."]
    elif question.is_learned:
        wrong = float(np.sum(1 - verdicts.columns["p_correct"][verdicts.on(facts.sought)]))
        line = facts.texts(question.edges[0], *_overall_ends(facts))[0]
        sentences = [_wrong_among(wrong), f"The line between them and the rest falls near {line}."]
    else:
        count = about(verdicts.expected_errors)
        first = f"About {counted(count, 'verdict')} {'is' if count == 1 else 'are'} likely to be wrong."
        sentences = [first, _lean(facts)] if count else ["Probably no verdict is wrong."]
    # What a goal has proved comes first. A search's remarks only add to its headline.
    remarks = [each for each in verdicts.goal.remarks(verdicts.judgement) if each != f"{_answer(facts)}."]
    sentences = [*sentences, *remarks] if facts.is_search else [*remarks, *sentences]
    if facts.failures.are_serious:
        value = facts.failure_value
        basis = (
            "from the measurements that worked" if value is None else f"counting each failure as {value:g}"
        )
        answer = f"{_answer(facts)}, {basis}."
        sentences = [answer, *sentences] if value is None else [answer]
    elif facts.comparison and not (facts.is_about_mean and question.is_learned):
        sentences.insert(0, f"{_answer(facts)}.")
    if unjudged := len(verdicts) - verdicts.judged:
        sentences.append(f"{counted(unjudged, 'item')} {'has' if unjudged == 1 else 'have'} no verdict yet.")
    if question.tolerance:
        edge = "an edge" if question.is_band else "the line"
        sentences.append(f"Within {question.tolerance:.12g} of {edge}, either side counts as right.")
    return sentences


def _wrong_among(wrong: float) -> str:
    if not (count := about(wrong)):
        return "Probably none of them is wrong."
    return f"About {count:,} of them {'is' if count == 1 else 'are'} likely to be wrong."


def _lean(facts: Facts) -> str:
    verdicts, side = facts.verdicts, facts.sought
    wrong, called = 1 - verdicts.columns["p_correct"], verdicts.on(side)
    extra = float(wrong[called].sum())
    missed = float(
        np.nansum(np.minimum(wrong, verdicts.judgement.chance_of(facts.question.number_of(side)))[~called])
    )
    # Against one line these are all the wrong verdicts, so once rounded they must add up to those.
    too_few = about(missed)
    too_many = about(extra) if facts.question.is_band else about(verdicts.expected_errors) - too_few
    if too_few == too_many or abs(extra - missed) < 1 or max(extra, missed) < _LEAN * min(extra, missed):
        return "The errors lean neither way."
    return (
        f"The count leans {'low' if too_few > too_many else 'high'}: about {too_few:,} may be missed, and "
        f"{too_many:,} wrongly called {facts.side_names[side]}."
    )


def figures(facts: Facts) -> list[Figure]:
    """The range for the count, the overall mean, and what was spent and saved."""
    verdicts, question, spending = facts.verdicts, facts.question, facts.verdicts.spending
    level, found = share_text(verdicts.confidence), []
    if facts.has_verdicts and not (question.is_learned or facts.is_about_mean):
        count = facts.result.how_many(facts.sought)
        remark = f"{level} range; the best guess is {about(count.estimate or 0):,}"
        found.append(Figure("count", f"Truly {facts.side_names[facts.sought]}", count_range(count), remark))
    if facts.has_verdicts:
        estimate, interval = _overall_texts(facts)
        label = "Overall change" if facts.comparison else "Overall mean"
        found.append(Figure("overall", label, estimate, f"{level} range: {interval}"))
    budget = f"of a budget of {amount_text(spending.budget)} {facts.unit}".strip()
    found.append(Figure("spent", "Spent", amount_text(spending.spent), budget))
    if facts.equal_budget is not None:
        more = " or more" * (verdicts.expected_errors < FEWEST_ERRORS)
        remark = f"equal repeats of every item would need roughly {roughly(facts.equal_budget)}{more}"
        share = 5 * round(20 * (1 - spending.spent / facts.equal_budget))
        saved = f"about {share}%" if share <= 90 else "over 90%"
        found.append(Figure("saved", "Saved, by estimate", saved, remark))
    elif spending.remaining and spending.spent and is_finished(facts):
        found.append(Figure("saved", "Not needed", amount_text(spending.remaining), "of the budget is left"))
    return found


def is_finished(facts: Facts) -> bool:
    """Whether the study has what it was after, whatever is left of the budget."""
    return facts.verdicts.goal.is_met(facts.verdicts.judgement)


def tallies(facts: Facts) -> list[SideCount]:
    """From the lowest side up, and then any items that have none."""
    sides, found = facts.verdicts.columns["side"], []
    for number, side in [*enumerate(facts.question.sides), (NO_SIDE, "unmeasured")]:
        counts = np.bincount(facts.status[sides == number], minlength=len(STATUSES)).tolist()
        if number != NO_SIDE or any(counts):
            found.append(SideCount(side, sum(counts), dict(zip(STATUSES, counts, strict=True))))
    return found


def _overall_texts(facts: Facts) -> tuple[str, str]:
    mean = facts.result.overall.estimate
    return ("unknown", "unbounded") if mean is None else facts.texts(mean, *_overall_ends(facts))


def _overall_ends(facts: Facts) -> tuple[float, float]:
    return facts.result.overall.low, facts.result.overall.high
