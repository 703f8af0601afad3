"""Bayesian logistic and linear regression of exact values on the items' features.

    link(E y_i) = offset_i + Σ β·x_i + u_group(i)

The coefficients of each family of terms, and the groups' effects u, are normal with a variance that is
learned by MacKay's evidence update. The logistic posterior is Laplace's approximation.

`regression.py` models an item's own rate, with a residual that repeats reveal. An exact value has no rate,
and the labels crowd where the sides meet, so this model is stiffer: it is a straight line until the labels
show otherwise.
"""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.items import Column, Items
from cutline.items.features import earlier_of, features_of
from cutline.model.inputs import Inputs, Term, chunks, earlier_names, inputs_from, sample_of

# Each family's prior variance in all, in squared logits, and for how many coefficients that guess counts.
_PRIORS = {"level": (100.0, 1e9), "slope": (9.0, 4.0), "curve": (0.02, 4.0), "groups": (0.5, 2.0)}
# More columns between 0 and 1 than this are pixels or an embedding, and not chances.
_MOST_CHANCES = 24
_PASSES, _NEWTON_STEPS, _CONVERGED = 5, 25, 1e-3

_INPUTS: weakref.WeakKeyDictionary[Items, Inputs] = weakref.WeakKeyDictionary()


class Fitted(NamedTuple):
    """For every item, the linear predictor's `mean`, and its posterior `variance`.

    `freedom` is the effective number of coefficients. `shares` splits the predictor's variance by feature.
    """

    mean: Floats
    variance: Floats
    freedom: float
    shares: dict[str, float]


def columns_of(items: Items) -> dict[str, Column]:
    """The features, and each earlier study's estimates as one more."""
    estimates = (each.estimate for each in earlier_of(items))
    return features_of(items) | dict(zip(earlier_names(items), estimates, strict=True))


def inputs_for(items: Items) -> Inputs:
    """They are made once for a table. A chance, such as a classifier's score, enters by its log odds."""
    if items not in _INPUTS:
        columns = columns_of(items)
        inputs = inputs_from(columns or {"": np.zeros(len(items))})
        chances = [name for name, column in columns.items() if is_a_chance(column)]
        if len(chances) <= _MOST_CHANCES:
            inputs.terms = [
                term for term in inputs.terms if term.family != "slope" or term.feature not in chances
            ]
            inputs.terms += [_log_odds_term(name, columns[name]) for name in chances]
        _INPUTS[items] = inputs
    return _INPUTS[items]


def is_a_chance(column: Column) -> bool:
    return column.dtype != object and bool(0 <= np.fmin.reduce(column) < np.fmax.reduce(column) <= 1)


def _log_odds_term(name: str, chances: Floats) -> Term:
    """It is scaled so that, as the only feature, its slope has a standard normal prior."""
    from scipy.special import logit

    from_ends = np.minimum(chances, 1 - chances)
    least = max(from_ends[from_ends > 0].min(initial=0.1) / 2, 1e-15)
    log_odds = logit(chances.clip(least, 1 - least))
    values = np.nan_to_num(log_odds - np.nanmean(log_odds))[None] / math.sqrt(_PRIORS["slope"][0])
    return Term("slope", name, lambda rows: values[:, rows])


def regress(
    inputs: Inputs, rows: Ints, values: Floats, *, logistic: bool, offset: Floats | None = None
) -> Fitted:
    """From the `values` of the items at `rows`: chances if `logistic`, and otherwise standard scores."""
    from scipy.special import expit

    terms = inputs.terms
    parts = [term.values(rows) for term in terms]
    x = np.concatenate(parts, dtype=np.float64)
    family = np.repeat([term.family for term in terms], list(map(len, parts)))
    typical = {name: _PRIORS[name][0] / sum(term.family == name for term in terms) for name in set(family)}
    prior = np.array([typical[name] for name in family])
    all_groups = np.zeros(inputs.items, np.int64) if inputs.groups is None else inputs.groups
    groups, count = all_groups[rows], int(all_groups.max()) + 1
    group_prior = 0.0 if inputs.groups is None else _PRIORS["groups"][0]
    start = np.zeros(len(rows)) if offset is None else offset[rows]

    beta, effects, noise = np.zeros(len(x)), np.zeros(count), 1.0
    for number in range(_PASSES):
        for _ in range(_NEWTON_STEPS):
            fitted = start + beta @ x + effects[groups]
            expected = expit(fitted) if logistic else fitted
            weight = (expected * (1 - expected) if logistic else np.ones(len(rows))) / noise
            covariance = np.linalg.inv((x * weight) @ x.T + np.diag(1 / prior))
            step = covariance @ (x @ (values - expected) / noise - beta / prior)
            # Newton's method overshoots where the labels are nearly separable, so its steps are held short.
            step /= max(np.abs(step @ x).mean() / 2 if len(rows) else 0.0, 1.0)
            mass = np.bincount(groups, weight, count)
            group_variance = group_prior / (1 + group_prior * mass)
            pull = np.bincount(groups, (values - expected) / noise - weight * (step @ x), count)
            beta, effects = beta + step, group_variance * (pull + mass * effects)
            if np.abs(step).max() < _CONVERGED:
                break
        determined = 1 - covariance.diagonal() / prior
        freedom = float(determined.sum() + group_variance @ mass)
        if number == _PASSES - 1:
            break
        for name, guess in typical.items():
            own = family == name
            prior[own] = _learned(beta[own], determined[own], guess, _PRIORS[name][1])
        if group_prior:
            group_prior = _learned(effects, group_variance * mass, *_PRIORS["groups"])
        if not logistic:
            noise = (np.square(values - expected).sum() + 0.01) / max(len(rows) - freedom, 0.01)

    mean, variance = effects[all_groups] + (0.0 if offset is None else offset), group_variance[all_groups]
    for some in chunks(inputs.items):
        block = np.concatenate([term.values(some) for term in terms], dtype=np.float64)
        mean[some] += beta @ block
        variance[some] += np.einsum("ik,ik->k", block, covariance @ block)
    return Fitted(mean, variance, freedom, _shares(inputs, terms, beta, effects[all_groups]))


def _learned(effects: Floats, determined: Floats, guess: float, pseudo_count: float) -> float:
    return float((effects @ effects + pseudo_count * guess) / (determined.sum() + pseudo_count))


def _shares(inputs: Inputs, terms: list[Term], beta: Floats, effects: Floats) -> dict[str, float]:
    """Each feature's covariance with the whole predictor, as a share of their sum."""
    rows, first = sample_of(np.arange(inputs.items)), 0
    parts: defaultdict[str, Floats | float] = defaultdict(float, {inputs.grouped_by: effects[rows]})
    for term in terms:
        values = term.values(rows)
        parts[term.feature] = parts[term.feature] + beta[first : first + len(values)] @ values
        first += len(values)
    whole = np.asarray(sum(parts.values()))
    credit = {name: float(np.sum(part * (whole - whole.mean()))) for name, part in parts.items() if name}
    total = sum(max(each, 0.0) for each in credit.values())
    return {name: each / total for name, each in credit.items() if each > 0}
