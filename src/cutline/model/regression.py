"""Predicting the items' means by a generalised additive mixed model, fitted by empirical Bayes.

As a natural parameter, item i lies at

    θ_i = Σ_terms β·x_i + u_group(i) + ε_i,

where each term's β, the groups' effects u and the residual ε are normal with mean 0. Given the sites of
`propagation.py` this is ridge regression. Its variances are learned from the marginal likelihood, so a
useless feature shrinks to nothing (automatic relevance determination).
"""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from cutline.arrays import Floats
from cutline.model.inputs import Inputs, Matrix, Rows, Term, chunks, sample_of
from cutline.model.interactions import Interactions
from cutline.model.propagation import DAMPING, Observations, Prediction

# Passes before the interactions join, after it, and over all the items where there are many groups. With
# three and four, the log loss on the benchmarks' logs is up to 1% higher.
_ADDITIVE_PASSES, _JOINT_PASSES, _GROUP_PASSES = 4, 6, 3
# The prior standard deviation of a variance's logarithm. It is vague: a factor of 20 either way.
_LOG_VARIANCE_SPREAD = 3.0
# Items that only ever give 0 or 1 would push the residual's deviation up without end.
_WIDEST_LOGIT = 5.0


def fit_regression(inputs: Inputs, seen: Observations) -> Prediction:
    """The variances are learned on a sample of the items, so that most passes cost the same at any K."""
    some = seen.take(sample_of(np.arange(len(seen.rows))))
    model = _Regression(inputs, some)
    for number in range(_ADDITIVE_PASSES + _JOINT_PASSES):
        if number == _ADDITIVE_PASSES and len(inputs.coordinates) > 1:
            model.add_interactions()
        model.observe(slice(None), some)
        model.solve(learn=True)
    if len(some.rows) < inputs.items:
        model.extend_to_all()
        passes = _GROUP_PASSES if inputs.groups is not None and len(some.rows) < len(seen.rows) else 0
        for learn in [True] * passes + [False]:
            model.observe(seen.rows, seen)
            model.solve(learn)
    return Prediction(model.mean, np.sqrt(model.variance), model.shares())


class _Regression:
    """For the rows in use, `mean` and `variance` are the leave-one-out predictions.

    `_precision` and `_shift` are the sites' τ and ν, with θ measured from `_centre`.
    """

    def __init__(self, inputs: Inputs, seen: Observations) -> None:
        noise, m = seen.noise, seen.m
        self._inputs, self._bounded = inputs, noise.bounded
        # `_total` is a first guess at the variance of θ between the items.
        if noise.bounded:
            self._centre = float(noise.natural((m.sum() + 0.5) / (len(m) + 1)))
            self._total = 4 * noise.dispersion
        else:
            self._centre, self._total = float(m.mean()), max(float(m.var()), 1e-3)
        self._interactions: Interactions | None = None
        # A block's variance is its family's times a factor of its own, which is kept for each of its inputs.
        self._families: dict[str, float] = {"level": 25 * self._total}
        self._factors = np.zeros(0)
        self._group_variance = 0.0 if inputs.groups is None else 0.2 * self._total
        # An item's residual variance is a constant, plus a multiple of each earlier study's variance for it.
        self._residual = np.r_[0.4 * self._total, np.full(len(inputs.earlier_variances), 0.3)]
        self._use(seen.rows, len(m))
        self._terms: list[Term] = []
        self._x: Matrix = np.zeros((0, len(m)))
        self._term_of, self._block_of = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._add(inputs.terms)

    def _use(self, rows: Rows, count: int) -> None:
        self._rows, groups = rows, self._inputs.groups
        self._groups = np.zeros(count, np.int64) if groups is None else groups[rows]
        self._sources = np.vstack([np.ones(count), self._inputs.earlier_variances[:, rows]])
        self.mean, self.variance = np.full(count, self._centre), np.full(count, self._total)
        self._precision, self._shift = np.zeros(count), np.zeros(count)

    def _add(self, terms: list[Term]) -> None:
        values = [term.values(self._rows) for term in terms]
        for term, inputs in zip(terms, values, strict=True):
            blocks = np.searchsorted(term.blocks, np.arange(len(inputs)), "right")
            self._block_of = np.append(self._block_of, self._block_of.max(initial=-1) + blocks)
            self._term_of = np.append(self._term_of, [len(self._terms)] * len(inputs))
            self._terms.append(term)
        self._x = np.concatenate([self._x, *values], dtype=np.float64)
        self._factors = np.r_[self._factors, np.ones(len(self._x) - len(self._factors))]
        for family in {term.family for term in terms} - self._families.keys():
            self._families[family] = self._typical(family)

    def _typical(self, family: str) -> float:
        return 0.1 * self._total / sum(len(term.blocks) for term in self._terms if term.family == family)

    def add_interactions(self) -> None:
        effects: dict[str, Floats | float] = defaultdict(float)
        for term, part in zip(self._terms, self._parts(), strict=True):
            effects[term.feature] = effects[term.feature] + part
        importance = {name: float(np.var(part)) for name, part in effects.items()}
        self._interactions = Interactions(self._inputs, importance)
        self._add([self._interactions.term])

    def extend_to_all(self) -> None:
        """Go from the sample to every item, without the terms that have shrunk to nothing."""
        sample, items = self._rows, self._inputs.items
        kept = self._parts().var(axis=1) > 2e-3 * np.median(self.variance)
        kept[0] = True
        inputs = kept[self._term_of]
        self._terms = [term for term, keep in zip(self._terms, kept, strict=True) if keep]
        self._term_of = (np.cumsum(kept) - 1)[self._term_of[inputs]]
        self._factors, self._block_of = self._factors[inputs], self._block_of[inputs]
        self._x = np.empty((len(self._term_of), items), np.float32)
        for rows in chunks(items):
            np.concatenate([term.values(rows) for term in self._terms], out=self._x[:, rows])
        known = self.mean, self.variance, self._precision, self._shift
        of_fit = float(np.mean(self.variance - self._residual @ self._sources))
        self._use(slice(None), items)
        self.mean += self._beta[inputs].astype(np.float32) @ self._x + self._effects[self._groups]
        self.variance = of_fit + self._residual @ self._sources
        self.mean[sample], self.variance[sample], self._precision[sample], self._shift[sample] = known

    def observe(self, rows: Rows, seen: Observations) -> None:
        """Update the sites of these rows."""
        mean, variance = self.mean[rows], self.variance[rows]
        sites = [seen.take(at).sites(mean[at], variance[at]) for at in chunks(len(mean))]
        precision, shift = np.concatenate(sites, axis=1)
        step = np.where(self._precision[rows] > 0, DAMPING, 1.0)
        self._precision[rows] += step * (precision - self._precision[rows])
        self._shift[rows] += step * (shift - precision * self._centre - self._shift[rows])

    def solve(self, learn: bool) -> None:
        """Ridge regression on the sites. The groups' effects are eliminated in closed form."""
        from scipy.linalg import cholesky, solve_triangular
        from scipy.sparse import csr_array

        x, groups, residual = self._x, self._groups, self._residual @ self._sources
        weight, target = (each / (1 + self._precision * residual) for each in (self._precision, self._shift))
        prior = self._factors * np.array([self._families[term.family] for term in self._terms])[self._term_of]
        gram, right = np.diag(1 / prior), np.zeros(len(x))
        for part in chunks(len(weight)):
            scaled = x[:, part] * np.sqrt(weight[part])
            gram += scaled @ scaled.T
            right += x[:, part] @ target[part]
        grouped = self._inputs.groups is not None
        count = 1 if self._inputs.groups is None else int(self._inputs.groups.max()) + 1
        mass, total = np.bincount(groups, weight, count), np.bincount(groups, target, count)
        of_group = self._group_variance / (1 + self._group_variance * mass)
        sums = np.zeros((count, len(x)))
        if grouped:
            sums = csr_array((weight, (groups, np.arange(len(groups)))), (count, len(groups))) @ x.T
            gram -= sums.T @ (of_group[:, None] * sums)
            right -= sums.T @ (of_group * total)
        root = solve_triangular(cholesky(gram, lower=True), np.eye(len(x)), lower=True)
        self._beta = root.T @ (root @ right)
        self._effects = of_group * (total - sums @ self._beta)

        fitted, leverage = self._effects[groups], of_group[groups]
        for part in chunks(len(weight)):
            inputs = x[:, part]
            fitted[part] += self._beta @ inputs
            if grouped:
                inputs = inputs - (of_group[groups[part], None] * sums[groups[part]]).T
            whitened = root.astype(inputs.dtype) @ inputs
            leverage[part] += np.einsum("ij,ij->j", whitened, whitened)
        # Leaving an item out divides its residual by 1 − h, where h is its leverage.
        from_others, surprise = np.maximum(1 - weight * leverage, 1e-6), target - weight * fitted
        self.mean = self._centre + fitted - leverage / from_others * surprise
        self.variance = leverage / from_others + residual
        if learn:
            self._learn_terms(self._beta**2 / prior, 1 - np.square(root).sum(axis=0) / prior)
            self._learn_residual(surprise, weight * from_others)
        if learn and grouped:
            size = float(self._effects @ self._effects) / self._group_variance
            self._group_variance = _updated(self._group_variance, size, of_group * mass, 0.1 * self._total)

    def _learn_terms(self, sizes: Floats, freedom: Floats) -> None:
        """MacKay's update for each block's factor, shrunk toward 1: one of many may stand out by chance."""
        family_of, block_of = np.array([term.family for term in self._terms])[self._term_of], self._block_of
        block_size, block_freedom = (np.bincount(block_of, each)[block_of] for each in (sizes, freedom))
        for family in set(family_of.tolist()) - {"level"}:
            own, before = family_of == family, self._families[family]
            after = _updated(before, sizes[own].sum(), freedom[own], self._typical(family))
            hold = min(1 + len(np.unique(block_of[own])) / 8, 10.0)
            size = block_size[own] * self._factors[own] * min(before / after, 1.0)
            self._families[family], self._factors[own] = after, (size + hold) / (block_freedom[own] + hold)

    def _learn_residual(self, surprise: Floats, information: Floats) -> None:
        spread = float(np.var(self.mean) + np.mean(self.variance))
        for kind, part in enumerate(self._residual[:, None] * self._sources):
            typical = 0.3 if kind else 0.2 * spread
            self._residual[kind] = _updated(
                self._residual[kind], part @ surprise**2, part * information, typical
            )
        widest = _WIDEST_LOGIT**2 if self._bounded else math.inf
        self._residual[0] = min(max(self._residual[0], 1e-6 * spread), widest)

    def _some(self) -> slice:
        return slice(None, None, len(self.mean) // 4096 + 1)

    def _parts(self) -> Floats:
        """Shape (terms, some rows): what each term adds to a prediction."""
        starts = np.searchsorted(self._term_of, np.arange(len(self._terms)))
        return np.add.reduceat(self._beta[:, None] * self._x[:, self._some()], starts)

    def shares(self) -> dict[str, float]:
        """Splits R² among the features, by each term's covariance with the prediction."""
        centred = self.mean[self._some()] - self.mean[self._some()].mean()
        credit: dict[str, float] = defaultdict(float)
        for number, covariance in enumerate((self._parts() @ centred).tolist()):
            term = self._terms[number]
            if self._interactions and term is self._interactions.term:
                for name, share in self._interactions.shares(self._beta[self._term_of == number]).items():
                    credit[name] += share * covariance
            elif term.feature:
                credit[term.feature] += covariance
        if self._inputs.groups is not None:
            # An item's own values are in its group's effect, so the groups get what the terms leave.
            credit[self._inputs.grouped_by] = float(centred @ centred) - sum(credit.values())
        credit = {name: part for name, part in credit.items() if part > 0}
        explained = float(np.var(self.mean) / (np.var(self.mean) + np.mean(self.variance)))
        return {name: explained * part / sum(credit.values()) for name, part in credit.items()}


def _updated(variance: float, size: float, freedom: Floats, typical: float) -> float:
    """One step of Fisher scoring on the logarithm of a variance, whose prior is centred on `typical`.

    `size` is the sum of its effects' squares over the variance, and `freedom` their effective degrees of
    freedom. A step changes the variance by a factor of 0.3 to 5.
    """
    slope = (size - freedom.sum()) / 2 + math.log(typical / variance) / _LOG_VARIANCE_SPREAD**2
    step = slope / (freedom @ freedom / 2 + 1 / _LOG_VARIANCE_SPREAD**2)
    return variance * (1 + min(step, 4.0) if step > 0 else math.exp(max(step, -1.2)))
