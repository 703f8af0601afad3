"""Where each item's mean is likely to lie, going by its features and the values of the other items.

On the scale of the natural parameter, item i lies at

    θ_i = Σ_terms β·x_i + u_group(i) + ε_i,

and each term's β, the groups' u and the residual ε are normal, with variances that are learned. It is fitted
by expectation propagation: an item's likelihood is replaced by the normal one, a pseudo-observation, that has
the same effect on what the other items say about it. Raw means would not do, since adaptive stopping biases
them. Every prediction leaves the item's own values out, or they would count twice.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.inputs import Inputs, Matrix, Rows, Term, sample_of
from cutline.model.noise import Noise
from cutline.model.surface import KERNELS, Surface
from cutline.scales.evidence import Evidence

_ADDITIVE_PASSES, _SURFACE_PASSES, _GROUP_PASSES = 4, 6, 3
_DAMPING = 0.8
# The doubt about the logarithm of a variance before any value is seen: the residual's, and any other.
_RESIDUAL_DOUBT, _DOUBT = 2.2, 3.0
# Far under its typical size, the prior on a standard deviation is about flat.
_MOST_PULL = 0.4
_WIDEST_LOGIT = 5.0
_CHUNK = 8192
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


class Prediction(NamedTuple):
    """Normal, as a natural parameter, for every item.

    `shares` says how much of the variance between the items each feature accounts for.
    """

    mean: Floats
    deviation: Floats
    shares: dict[str, float]


def predict(inputs: Inputs, doubts: Floats, noise: Noise, evidence: Evidence) -> Prediction:
    """`doubts`, of shape (kinds, K), has what an item's residual variance may grow with."""
    measured = np.flatnonzero(evidence.n)
    t, m = noise.information(evidence.take(measured))
    t = t / noise.relative(m)
    if not noise.bounded:
        # One wild item must not bend the fit for the rest.
        low, high = np.quantile(m, [0.02, 0.98])
        m = np.clip(m, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)

    # The variances are learned on a sample, so that most passes cost the same at any K.
    some = sample_of(np.arange(len(measured)))
    model = _Regression(inputs, doubts, noise, measured[some], m[some])
    for number in range(_ADDITIVE_PASSES + _SURFACE_PASSES):
        if number == _ADDITIVE_PASSES and len(inputs.coordinates) > 1:
            model.add_surface()
        model.observe(slice(None), t[some], m[some])
        model.solve(learn=True)
    if len(some) < len(evidence):
        model.extend_to_all()
        for _ in range(_GROUP_PASSES if inputs.groups is not None and len(some) < len(measured) else 0):
            model.observe(measured, t, m)
            model.solve(learn=True)
        model.observe(measured, t, m)
        model.solve(learn=False)
    return Prediction(model.mean, np.sqrt(model.variance), model.shares())


class _Regression:
    """For the rows in use, `mean` and `variance` are the predictions that leave each item out.

    An item's pseudo-observation has a `_precision`, and a `_pull`: that times its distance from `_centre`.
    """

    def __init__(self, inputs: Inputs, doubts: Floats, noise: Noise, rows: Ints, m: Floats) -> None:
        self._inputs, self._all_doubts, self._bounded = inputs, doubts, noise.bounded
        if noise.bounded:
            self._centre = float(noise.natural((m.sum() + 0.5) / (len(m) + 1)))
            self._total = 4 * noise.dispersion
        else:
            self._centre, self._total = float(m.mean()), max(float(m.var()), 1e-3)
        self._surfaces: dict[Term, Surface] = {}
        # A block's variance is its family's times a factor of its own, which is kept for each of its inputs.
        self._families: dict[str, float] = {"level": 25 * self._total}
        self._factors = np.zeros(0)
        self._group_variance = 0.0 if inputs.groups is None else 0.2 * self._total
        self._residual = np.r_[0.4 * self._total, np.full(len(doubts), 0.3)]
        self._use(rows, len(rows))
        self._terms: list[Term] = []
        self._x: Matrix = np.zeros((0, len(rows)))
        self._term_of, self._block_of = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._add(inputs.terms)

    def _use(self, rows: Rows, count: int) -> None:
        self._rows, groups = rows, self._inputs.groups
        self._groups = np.zeros(count, np.int64) if groups is None else groups[rows]
        self._doubts = np.vstack([np.ones(count), self._all_doubts[:, rows]])
        self.mean, self.variance = np.full(count, self._centre), np.full(count, self._total)
        self._precision, self._pull = np.zeros(count), np.zeros(count)

    def _add(self, terms: list[Term]) -> None:
        values = [term.values(self._rows) for term in terms]
        for term, inputs in zip(terms, values, strict=True):
            bands = np.searchsorted(term.bands, np.arange(len(inputs)), "right")
            self._block_of = np.append(self._block_of, self._block_of.max(initial=-1) + bands)
            self._term_of = np.append(self._term_of, [len(self._terms)] * len(inputs))
            self._terms.append(term)
        self._x = np.concatenate([self._x, *values], dtype=np.float64)
        self._factors = np.r_[self._factors, np.ones(len(self._x) - len(self._factors))]
        for family in {term.family for term in terms} - self._families.keys():
            self._families[family] = self._typical(family)

    def _typical(self, family: str) -> float:
        return 0.1 * self._total / sum(len(term.bands) for term in self._terms if term.family == family)

    def add_surface(self) -> None:
        effects: dict[str, Floats | float] = defaultdict(float)
        for term, part in zip(self._terms, self._parts(), strict=True):
            effects[term.feature] = effects[term.feature] + part
        importance = {name: float(np.var(part)) for name, part in effects.items()}
        surfaces = [Surface(self._inputs, importance, kernel) for kernel in KERNELS]
        self._surfaces = {surface.term: surface for surface in surfaces}
        self._add(list(self._surfaces))

    def extend_to_all(self) -> None:
        """Terms that have shrunk to nothing are left out."""
        sample, items = self._rows, self._inputs.items
        kept = self._parts().var(axis=1) > 2e-3 * np.median(self.variance)
        kept[0] = True
        inputs = kept[self._term_of]
        self._terms = [term for term, keep in zip(self._terms, kept, strict=True) if keep]
        self._term_of = (np.cumsum(kept) - 1)[self._term_of[inputs]]
        self._factors, self._block_of = self._factors[inputs], self._block_of[inputs]
        self._x = np.empty((len(self._term_of), items), np.float32)
        for rows in _chunks(items):
            np.concatenate([term.values(rows) for term in self._terms], out=self._x[:, rows])
        known = self.mean, self.variance, self._precision, self._pull
        doubt = float(np.mean(self.variance - self._residual @ self._doubts))
        self._use(slice(None), items)
        self.mean += self._beta[inputs].astype(np.float32) @ self._x + self._effects[self._groups]
        self.variance = doubt + self._residual @ self._doubts
        self.mean[sample], self.variance[sample], self._precision[sample], self._pull[sample] = known

    def observe(self, rows: Rows, t: Floats, m: Floats) -> None:
        if not self._bounded:
            self._precision[rows], self._pull[rows] = t, t * (m - self._centre)
            return
        mean, variance = self.mean[rows], self.variance[rows]
        found = [pseudo_observations(t[at], m[at], mean[at], variance[at]) for at in _chunks(len(t))]
        precision, pull = np.concatenate(found, axis=1)
        step = np.where(self._precision[rows] > 0, _DAMPING, 1.0)
        self._precision[rows] += step * (precision - self._precision[rows])
        self._pull[rows] += step * (pull - precision * self._centre - self._pull[rows])

    def solve(self, learn: bool) -> None:
        """Ridge regression on the pseudo-observations. The groups' effects are eliminated in closed form."""
        from scipy.linalg import cholesky, solve_triangular
        from scipy.sparse import csr_array

        x, groups, residual = self._x, self._groups, self._residual @ self._doubts
        weight, target = (each / (1 + self._precision * residual) for each in (self._precision, self._pull))
        prior = self._factors * np.array([self._families[term.family] for term in self._terms])[self._term_of]
        gram, right = np.diag(1 / prior), np.zeros(len(x))
        for part in _chunks(len(weight)):
            scaled = x[:, part] * np.sqrt(weight[part])
            gram += scaled @ scaled.T
            right += x[:, part] @ target[part]
        grouped = self._inputs.groups is not None
        count = 1 if self._inputs.groups is None else int(self._inputs.groups.max()) + 1
        mass, total = np.bincount(groups, weight, count), np.bincount(groups, target, count)
        doubt = self._group_variance / (1 + self._group_variance * mass)
        sums = np.zeros((count, len(x)))
        if grouped:
            sums = csr_array((weight, (groups, np.arange(len(groups)))), (count, len(groups))) @ x.T
            gram -= sums.T @ (doubt[:, None] * sums)
            right -= sums.T @ (doubt * total)
        root = solve_triangular(cholesky(gram, lower=True), np.eye(len(x)), lower=True)
        self._beta = root.T @ (root @ right)
        self._effects = doubt * (total - sums @ self._beta)

        fitted, leverage = self._effects[groups], doubt[groups]
        for part in _chunks(len(weight)):
            inputs = x[:, part]
            fitted[part] += self._beta @ inputs
            if grouped:
                inputs = inputs - (doubt[groups[part], None] * sums[groups[part]]).T
            whitened = root.astype(inputs.dtype) @ inputs
            leverage[part] += np.einsum("ij,ij->j", whitened, whitened)
        from_others, surprise = np.maximum(1 - weight * leverage, 1e-6), target - weight * fitted
        self.mean = self._centre + fitted - leverage / from_others * surprise
        self.variance = leverage / from_others + residual
        if learn:
            self._learn_terms(self._beta**2 / prior, 1 - np.square(root).sum(axis=0) / prior)
            self._learn_residual(surprise, weight * from_others)
        if learn and grouped:
            size = float(self._effects @ self._effects) / self._group_variance
            self._group_variance = _updated(
                self._group_variance, size, doubt * mass, 0.1 * self._total, _DOUBT
            )

    def _learn_terms(self, sizes: Floats, freedom: Floats) -> None:
        """MacKay's update for each block's factor, held toward 1: one of many may stand out by chance."""
        family_of, block_of = np.array([term.family for term in self._terms])[self._term_of], self._block_of
        block_size, block_freedom = (np.bincount(block_of, each)[block_of] for each in (sizes, freedom))
        for family in set(family_of.tolist()) - {"level"}:
            own, before = family_of == family, self._families[family]
            after = _updated(before, sizes[own].sum(), freedom[own], self._typical(family), _DOUBT)
            hold = min(1 + len(np.unique(block_of[own])) / 8, 10.0)
            size = block_size[own] * self._factors[own] * min(before / after, 1.0)
            self._families[family], self._factors[own] = after, (size + hold) / (block_freedom[own] + hold)

    def _learn_residual(self, surprise: Floats, information: Floats) -> None:
        spread = float(np.var(self.mean) + np.mean(self.variance))
        for kind, part in enumerate(self._residual[:, None] * self._doubts):
            typical = 0.3 if kind else 0.2 * spread
            self._residual[kind] = _updated(
                self._residual[kind], part @ surprise**2, part * information, typical, _RESIDUAL_DOUBT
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
        """What the predictions explain is divided by how much each term goes along with them."""
        centred = self.mean[self._some()] - self.mean[self._some()].mean()
        credit: dict[str, float] = defaultdict(float)
        for number, covariance in enumerate((self._parts() @ centred).tolist()):
            term = self._terms[number]
            if term in self._surfaces and covariance > 1e-3 * (centred @ centred):
                for name, share in self._surfaces[term].credit(self._beta[self._term_of == number]).items():
                    credit[name] += share * covariance
            elif term.feature:
                credit[term.feature] += covariance
        if self._inputs.groups is not None:
            # An item's own values are in its group's effect, so the groups get what the terms leave.
            credit[self._inputs.grouped_by] = float(centred @ centred) - sum(credit.values())
        credit = {name: part for name, part in credit.items() if part > 0}
        explained = float(np.var(self.mean) / (np.var(self.mean) + np.mean(self.variance)))
        return {name: explained * part / sum(credit.values()) for name, part in credit.items()}


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]


def _updated(variance: float, size: float, freedom: Floats, typical: float, doubt: float) -> float:
    """One step of Fisher scoring on the logarithm of a variance, which has a normal prior.

    `size` is the sum of its effects' squares over the variance, and `freedom` how well each is determined.
    """
    pull = math.log(typical / variance) / doubt**2
    slope = (size - freedom.sum()) / 2 + min(pull, _MOST_PULL)
    step = slope / (freedom @ freedom / 2 + 1 / doubt**2)
    return variance * (1 + min(step, 4.0) if step > 0 else math.exp(max(step, -1.2)))


def pseudo_observations(t: Floats, m: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The normal likelihood of a logit that moves N(mean, variance) as `t` trials with a share `m` do.

    Returns its precision, and that times its centre. The integrals are by Gauss–Hermite about the mode.
    """
    share = (t * m + 0.5) / (t + 1)
    own = (t + 1) * share * (1 - share)
    mode = (mean / variance + own * np.log(share / (1 - share))) / (1 / variance + own)
    for _ in range(4):
        chance = 1 / (1 + np.exp(-mode))
        curvature = 1 / variance + t * chance * (1 - chance)
        mode += np.clip((t * (m - chance) - (mode - mean) / variance) / curvature, -3.0, 3.0)
    width = 1 / np.sqrt(curvature)
    points = mode + width * _NODES[:, None]
    logs = t * (m * points - np.log1p(np.exp(np.minimum(points, 700.0)))) - (points - mean) ** 2 / (
        2 * variance
    )
    weights = np.exp(logs - logs.max(axis=0)) * (_NODE_WEIGHTS * np.exp(_NODES**2 / 2))[:, None]
    mass, first, second = _NODES ** np.arange(3)[:, None] @ weights
    moved, narrowed = mode + width * first / mass, width**2 * (second / mass - (first / mass) ** 2)
    precision = np.maximum(1 / narrowed - 1 / variance, 1e-9 / variance)
    return precision, moved * (precision + 1 / variance) - mean / variance
