"""Two usual ways to map yes/no outcomes over a grid of designs. Each returns which designs it calls above.

`draw(position, count)` gives the number of successes in that many new trials.
"""

import itertools

import numpy as np
from scipy.special import expit, logit


def _ridge_logistic(x, trials, successes, start=None, ridge=1.0):
    """The mode, the covariance there, and the log of the marginal likelihood by Laplace's method."""
    beta = np.zeros(x.shape[1]) if start is None else start

    def objective(beta):
        return successes @ (x @ beta) - trials @ np.logaddexp(0, x @ beta) - ridge * beta @ beta / 2

    for _ in range(50):
        chance = expit(x @ beta)
        hessian = (x.T * (trials * chance * (1 - chance))) @ x + ridge * np.eye(len(beta))
        step = np.linalg.solve(hessian, x.T @ (successes - trials * chance) - ridge * beta)
        while objective(beta + step) < objective(beta) - 1e-9:
            step /= 2
        beta = beta + step
        if np.abs(step).max() < 1e-3:
            break
    return beta, np.linalg.inv(hessian), objective(beta) - np.linalg.slogdet(hessian)[1] / 2


def logistic_regression(points, draw, line, budget):
    """Equal repeats, then a polynomial in the features, of the degree up to 4 that AIC prefers."""
    trials = np.full(len(points), budget // len(points))
    successes = np.array([draw(position, count) for position, count in enumerate(trials)])
    a, b = ((points - points.mean(axis=0)) / points.std(axis=0)).T
    fits = []
    for degree in range(1, 5):
        x = np.array([a**j * b**k for j in range(degree + 1) for k in range(degree + 1 - j)]).T
        fitted = x @ _ridge_logistic(x, trials, successes, ridge=1e-4)[0]
        fits.append((successes @ fitted - trials @ np.logaddexp(0, fitted) - x.shape[1], fitted))
    return max(fits, key=lambda fit: fit[0])[1] >= logit(line)


def gaussian_process(points, draw, line, budget, random, repeats=10, batch=20):
    """Level-set search by the straddle rule (Bryan et al. 2005), under a Gaussian process on the logit.

    Its length and height are chosen by marginal likelihood, again whenever the values have doubled.
    """
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    distances = ((unit[:, None] - unit) ** 2).sum(axis=2)
    bases = []
    for length in (0.2, 0.3, 0.45, 0.7, 1.0):
        sizes, vectors = np.linalg.eigh(np.exp(-distances / (2 * length**2)))
        kept = sizes > 1e-7 * sizes[-1]
        bases.append(vectors[:, kept] * np.sqrt(sizes[kept]))
    trials, successes = np.zeros(len(points)), np.zeros(len(points))

    def measure(position):
        count = int(min(repeats, budget - trials.sum()))
        successes[position] += draw(position, count)
        trials[position] += count

    def fit(x, start=None):
        seen = trials > 0
        return _ridge_logistic(x[seen], trials[seen], successes[seen], start)

    def best_basis():
        choices = [basis * height for basis, height in itertools.product(bases, (2, 4, 8, 16))]
        return max(choices, key=lambda x: fit(x)[2])

    for position in random.choice(len(points), 50, replace=False):
        measure(position)
    due = 0
    while trials.sum() < budget:
        if trials.sum() >= due:
            x, beta, due = best_basis(), None, 2 * trials.sum()
        beta, covariance, _ = fit(x, beta)
        mean = x @ beta
        for _ in range(batch):
            deviation = np.sqrt(np.maximum(((x @ covariance) * x).sum(axis=1), 0))
            position = int(np.argmax(1.96 * deviation - np.abs(mean - logit(line))))
            measure(position)
            # The rest of the batch allows for what this one will show.
            link, information = covariance @ x[position], repeats * line * (1 - line)
            covariance = covariance - np.outer(link, link) / (1 / information + deviation[position] ** 2)
    x = best_basis()
    return x @ fit(x)[0] >= logit(line)
