"""What the raters' answers say about the raters."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.mixture import mixture_weights
from cutline.question import Question
from cutline.scales.evidence import Evidence

# A rater is suspect if it is this likely that their skill is under that.
_SURE, _LOW_SKILL = 0.9, 0.35
_RATES = np.linspace(0.01, 0.99, 15)
_COINS = (np.arange(20) + 0.5) / 20


@dataclass(frozen=True)
class Ratings:
    """Rater `names[raters[k]]` gave item `positions[k]` the value `values[k]`.

    `out` is how many tickets each has open. If any rater has answered an item twice, `independent` is the
    study's evidence with only the first of such answers.
    """

    names: list[str]
    raters: Ints
    positions: Ints
    values: Floats
    out: Ints
    independent: Evidence | None = None

    @functools.cached_property
    def answers(self) -> Ints:
        return np.bincount(self.raters, minlength=len(self.names))

    @functools.cached_property
    def once(self) -> Ratings:
        """A rater's answers on one item become one, their mean."""
        pairs, which = np.unique(self.positions * len(self.names) + self.raters, return_inverse=True)
        means = np.bincount(which, self.values, len(pairs)) / np.bincount(which, minlength=len(pairs))
        return Ratings(self.names, pairs % len(self.names), pairs // len(self.names), means, self.out)


def split_off(
    ratings: Ratings, evidence: Evidence, exact: Collection[str]
) -> tuple[Ratings, Evidence, Floats]:
    """The ratings and the sums without the `exact` raters' answers; and those answers, or NaN, by item."""
    theirs, size = np.array([name in exact for name in ratings.names], bool)[ratings.raters], len(evidence)
    positions, values, truth = ratings.positions[theirs], ratings.values[theirs], np.full(size, np.nan)
    truth[positions] = values
    n, total = (
        evidence.n - np.bincount(positions, minlength=size),
        evidence.total - np.bincount(positions, values, size),
    )
    others = ratings.raters[~theirs], ratings.positions[~theirs], ratings.values[~theirs]
    return Ratings(ratings.names, *others, ratings.out), Evidence(n, total, total), truth


def rater_rows(question: Question, ratings: Ratings) -> list[dict[str, Any]]:
    """A row for each rater. What needs a second rater on some of their items is None without one."""
    once, count = ratings.once, len(ratings.names)
    binary = question.scale.is_yes_no
    yes = once.values if binary else (once.values >= question.edges[0]).astype(float)
    others = np.bincount(once.positions)[once.positions] - 1
    shared = others > 0
    raters, compared = once.raters[shared], np.bincount(once.raters[shared], minlength=count)

    def of_others(values: Floats) -> Floats:
        return np.asarray(
            (np.bincount(once.positions, values)[once.positions] - values)[shared] / others[shared]
        )

    def by_rater(values: Floats) -> Floats:
        return np.bincount(raters, values, count) / np.maximum(compared, 1)

    share, own = of_others(yes), yes[shared]
    agreement = by_rater(own * share + (1 - own) * (1 - share))
    lean = by_rater(once.values[shared] - of_others(once.values))
    skill, p_low = _skill(raters, own, share * others[shared], others[shared], count)
    return [
        {
            "rater": name,
            "answers": int(ratings.answers[k]),
            "open": int(ratings.out[k]),
            "repeats": int(ratings.answers[k] - once.answers[k]),
            "agreement": float(agreement[k]) if compared[k] else None,
            "lean": float(lean[k]) if compared[k] else None,
            "skill": float(skill[k]) if compared[k] else None,
            "suspect": bool(p_low[k] > _SURE),
        }
        for k, name in enumerate(ratings.names)
    ]


def _skill(raters: Ints, own: Floats, ones: Floats, others: Ints, count: int) -> tuple[Floats, Floats]:
    """Each rater's skill, and the chance that it is low. `ones` of the `others` said yes to the same item.

    If a share p of raters say yes to an item, this one does with chance a + (b − a)·p, and their skill is
    b − a: 1 for a typical rater, and 0 for one who doesn't look. That is linear in p, so given the others'
    answers it is a + (b − a)·E[p]. Items that split the others thus say little, and since this is a
    likelihood, it doesn't matter how the items were chosen.
    """
    low, high = (grid.ravel() for grid in np.meshgrid(_COINS, _COINS))
    careful = (1 - low) ** 9 * high**9
    log_weights = np.tile(np.log(0.8 * careful / careful.sum() + 0.2 / len(low)), (count, 1))
    if len(own):
        rates = _expected_rates(own, ones, others)
        cases, times = np.unique(np.column_stack([raters, own, rates.round(2)]), axis=0, return_counts=True)
        for start in range(0, len(cases), 4096):
            rater, said, rate = cases[start : start + 4096].T[:, :, None]
            chance = low + (high - low) * rate
            fit = times[start : start + 4096, None] * (said * np.log(chance) + (1 - said) * np.log1p(-chance))
            np.add.at(log_weights, rater[:, 0].astype(int), fit)
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ (high - low), weights @ (high - low < _LOW_SKILL)


def _expected_rates(own: Floats, ones: Floats, others: Ints) -> Floats:
    """E[p] given the others' answers, with the spread of p over the items fitted by EM."""
    cases, which, times = np.unique(
        np.column_stack([own, ones, others]), axis=0, return_inverse=True, return_counts=True
    )
    said, yes, n = cases.T[:, :, None]

    def likelihood(ones: Floats, n: Floats) -> Floats:
        logs = ones * np.log(_RATES) + (n - ones) * np.log1p(-_RATES)
        return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))

    whole, items = likelihood(yes + said, n + 1), times / (n[:, 0] + 1)
    prior = mixture_weights(whole, items, np.full(len(_RATES), 0.1))
    posterior = likelihood(yes, n) * prior
    return np.asarray(posterior @ _RATES / posterior.sum(axis=1))[which.ravel()]
