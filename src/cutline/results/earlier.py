"""What a new study keeps of earlier ones: for each item, what the earlier study believed about its mean."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from cutline.arrays import Ints
from cutline.errors import CutlineError, brief, warn
from cutline.items import Column, ItemId, Items
from cutline.items.features import SCORES, Earlier
from cutline.items.matching import rows_of
from cutline.model.belief import STRATA_FOR_RESULTS, Belief, fit_belief
from cutline.question import Question
from cutline.results.analysis import Analysis
from cutline.results.result import Result, analysis_of, verdicts_of
from cutline.scales.positive import Positive

EarlierSpec: TypeAlias = Result | Sequence[Result]

MOST_EARLIER = 20


def earlier_columns(earlier: EarlierSpec, ids: list[ItemId], question: Question) -> dict[str, Column]:
    results = list(earlier) if isinstance(earlier, (list, tuple)) else [earlier]
    if len(results) > MOST_EARLIER:
        raise CutlineError(
            f"earlier has {len(results):,} studies, past the limit of {MOST_EARLIER}. Give the latest."
        )
    columns: dict[str, Column] = {}
    for number, result in enumerate(results):
        if not isinstance(result, Result):
            raise CutlineError(
                f"earlier must be a Result or a list of them, not {brief(result)}. For a stored study, give "
                "cutline.Study.open(path).result()."
            )
        name = f"Earlier study {number + 1}" if len(results) > 1 else "The earlier study"
        columns |= _kept(result, ids, question, name).as_columns(number)
    return columns


def _kept(result: Result, ids: list[ItemId], question: Question, name: str) -> Earlier:
    from scipy.special import ndtr

    old = of_one_mean(result, "as earlier")
    rows = matching_positions(old.items, ids)
    estimate = np.where(rows >= 0, verdicts_of(result).columns["estimate"][rows], np.nan)
    known = np.flatnonzero(~np.isnan(estimate))
    if not old.evidence.n.any():
        warn(f"{name} has no values yet, so it can't help. Check that it is the study that you meant.")
    elif not len(known):
        warn(
            f"{name} has a verdict on none of these items, so it can't help. Its ids are like "
            f"{brief(old.items.ids[0])}, and these like {brief(ids[0] if ids else '')}."
        )
    if not (old.has_population and same_range(old.question, question)):
        return Earlier(estimate, None)
    # A study with no threshold has no line yet.
    belief = old.belief if question.is_learned else belief_for(old, question)
    quantiles = np.full((len(SCORES), len(ids)), np.nan)
    strata = belief.strata_of(len(old.items))[rows[known]]
    quantiles[:, known] = belief.quantiles(old.evidence.take(rows[known]), strata, ndtr(SCORES))
    return Earlier(estimate, quantiles)


def of_one_mean(result: Result, use: str) -> Analysis:
    """The analysis of a result whose items have plain means, which can be set beside another study's."""
    if result.systems or isinstance(analysis_of(result).question.scale, Positive):
        raise CutlineError(
            f"A study with systems, or on scale 'positive', can't be used {use}. To compare two versions, "
            "give both to one study as systems."
        )
    return analysis_of(result)


def matching_positions(items: Items, ids: list[ItemId]) -> Ints:
    """Each id's position among the items, or −1."""
    return rows_of(items.ids, ids)


def same_range(one: Question, other: Question) -> bool:
    return (one.scale.low, one.scale.high) == (other.scale.low, other.scale.high)


def belief_for(old: Analysis, question: Question) -> Belief:
    """A belief is detailed only near its own lines, so for other lines it is fitted again."""
    wanted = dataclasses.replace(question, scale=old.question.scale)
    if wanted == old.question:
        belief: Belief = old.belief
        return belief
    return fit_belief(wanted, old.items, old.evidence, STRATA_FOR_RESULTS)
