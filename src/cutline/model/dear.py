"""Cost as a feature. Dear items are often the hard ones, and a study measures them least.

Were the model blind to cost, it would take the dear items to be like the cheap ones that it has measured.
"""

from __future__ import annotations

import weakref

import numpy as np

from cutline.items import Items
from cutline.items.costs import COST, costs_vary
from cutline.items.features import FEATURE
from cutline.model.population import Population
from cutline.scales.evidence import Evidence

# A feature that is no help costs time and a few wrong verdicts, so the values must show a link first.
_SIGNIFICANCE, _DEGREE = 0.01, 3

_WITH_COST: weakref.WeakKeyDictionary[Items, Items] = weakref.WeakKeyDictionary()


def with_cost(items: Items) -> Items:
    """The same table each time, since the regression's inputs are kept for each table."""
    if items not in _WITH_COST:
        _WITH_COST[items] = Items(items.ids, {FEATURE + COST: items.columns[COST]} | items.columns)
    return _WITH_COST[items]


def cost_matters(items: Items, population: Population, evidence: Evidence) -> bool:
    """An F test of the measured items' posterior means, against a cubic in the rank of their given cost."""
    costs, measured = items.columns.get(COST), np.flatnonzero(evidence.n)
    if costs is None or len(measured) <= 2 * _DEGREE or not costs_vary(costs[measured]):
        return False
    from scipy.special import fdtrc

    ranks = np.searchsorted(np.sort(costs), costs[measured]) / len(costs)
    means = population.posterior(evidence.take(measured)).mean
    means, terms = means - means.mean(), np.vander(ranks, _DEGREE + 1)
    slopes, _, rank, _ = np.linalg.lstsq(terms, means)
    explained, freedom = float(np.sum((terms @ slopes) ** 2)), len(means) - rank
    ratio = explained / max(float(means @ means) - explained, 1e-12 * explained, 1e-300)
    return bool(fdtrc(rank - 1, freedom, ratio * freedom / max(rank - 1, 1)) < _SIGNIFICANCE)
