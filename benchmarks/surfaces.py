"""Simulation studies over a smooth surface, beside the searches that their users would write.

python benchmarks surfaces [--part verdicts|crossing|rough|time] [--runs 16] [--only NAME]

Every study is a live one, and every method draws the same values for each design.
"""

import argparse
import functools
import itertools
import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

import cutline

POWER = 0.8


class Designs(NamedTuple):
    rates: np.ndarray
    features: dict
    budget: int
    line: float = POWER


def z_test(effect, size):
    shift, critical = effect * np.sqrt(size / 2), stats.norm.isf(0.025)
    return stats.norm.sf(critical - shift) + stats.norm.cdf(-critical - shift)


def t_test(effect, size):
    return stats.nct.sf(stats.t.isf(0.025, 2 * size - 2), 2 * size - 2, effect * np.sqrt(size / 2))


def two_proportions(treated, size):
    """Against a control rate of 0.3, by the arcsine approximation."""
    return z_test(2 * (np.arcsin(np.sqrt(treated)) - np.arcsin(np.sqrt(0.3))), size)


def grid(power, effects, sizes, budget):
    size, effect = (each.ravel() for each in np.meshgrid(sizes, effects))
    return Designs(power(effect, size), {"size": size, "effect": effect}, budget)


def power_grid(power=z_test):
    return grid(power, np.linspace(0.1, 0.8, 30), np.linspace(10, 300, 30), 13_500)


def cluster_trial():
    points = stats.qmc.scale(stats.qmc.Sobol(4, seed=0).random(2048), [0.2, 5, 5, 0.01], [0.8, 40, 50, 0.3])
    effect, clusters, size, icc = points.T
    features = {"effect": effect, "clusters": clusters, "size": size, "icc": icc}
    return Designs(z_test(effect, clusters * size / (1 + (size - 1) * icc)), features, 20_000)


def waves():
    a, b = (each.ravel() for each in np.meshgrid(*[np.linspace(-1, 1, 30)] * 2))
    return Designs(
        special.expit(2 * np.sin(3 * a) + 2 * a * np.cos(4 * b) + b), {"a": a, "b": b}, 13_500, 0.6
    )


def with_outliers(count, seed):
    designs = power_grid()
    odd = np.random.default_rng([1, seed]).choice(len(designs.rates), count, replace=False)
    designs.rates[odd] = np.where(designs.rates[odd] > POWER, 0.4, 0.95)
    return designs


def drawing(rates, seed, first=0):
    """`draw(position, count)` counts the successes in that many new trials. Positions count from `first`."""
    streams, rates = np.random.default_rng(seed).spawn(len(rates))[first:], rates[first:]
    return lambda position, count: int((streams[position].random(count) < rates[position]).sum())


def study(designs, seed):
    draw, settings = drawing(designs.rates, seed), {"budget": designs.budget, "features": designs.features}
    return cutline.classify(
        lambda k: draw(k, 1),
        range(len(designs.rates)),
        threshold=designs.line,
        seed=seed,
        progress=False,
        **settings,
    )


def wrong(result, designs):
    return sum(
        (verdict.side == "above") != (designs.rates[verdict.item] >= designs.line) for verdict in result
    )


def ridge_logistic(x, trials, successes, start=None):
    """The mode, the covariance there, and the log of the marginal likelihood by Laplace's method."""
    beta = np.zeros(x.shape[1]) if start is None else start

    def objective(beta):
        return successes @ (x @ beta) - trials @ np.logaddexp(0, x @ beta) - beta @ beta / 2

    for _ in range(50):
        chance = special.expit(x @ beta)
        hessian = (x.T * (trials * chance * (1 - chance))) @ x + np.eye(len(beta))
        step = np.linalg.solve(hessian, x.T @ (successes - trials * chance) - beta)
        while objective(beta + step) < objective(beta) - 1e-9:
            step /= 2
        beta = beta + step
        if np.abs(step).max() < 1e-3:
            break
    return beta, np.linalg.inv(hessian), objective(beta) - np.linalg.slogdet(hessian)[1] / 2


def kernel_bases(designs):
    """The eigenfunctions of a Gaussian kernel, for each length at which 600 or fewer hold all of it."""
    points = np.column_stack(list(designs.features.values()))
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    distances, bases = ((unit[:, None] - unit) ** 2).sum(axis=2), []
    for length in (1.5, 1.0, 0.7, 0.45, 0.3, 0.2):
        sizes, vectors = np.linalg.eigh(np.exp(-distances / (2 * length**2)))
        if (kept := sizes > 1e-7 * sizes[-1]).sum() > 600:
            break
        bases.append(vectors[:, kept] * np.sqrt(sizes[kept]))
    return bases


def gaussian_process(designs, bases, seed, repeats=10, batch=20):
    """Level-set search by the straddle rule (Bryan et al. 2005). Returns which designs it calls above.

    The kernel's length and height are chosen by marginal likelihood, again whenever the values have doubled.
    """
    draw, budget, line = drawing(designs.rates, seed), designs.budget, special.logit(designs.line)
    trials, successes = np.zeros((2, len(designs.rates)))

    def measure(position):
        count = int(min(repeats, budget - trials.sum()))
        successes[position] += draw(position, count)
        trials[position] += count

    def fit(x, start=None):
        seen = trials > 0
        return ridge_logistic(x[seen], trials[seen], successes[seen], start)

    def best_basis():
        choices = [basis * height for basis, height in itertools.product(bases, (2, 4, 8, 16))]
        return max(choices, key=lambda x: fit(x)[2])

    for position in np.random.default_rng(seed).choice(len(trials), 50, replace=False):
        measure(position)
    due, noise = 0, 1 / (repeats * designs.line * (1 - designs.line))
    while trials.sum() < budget:
        if trials.sum() >= due:
            x, beta, due = best_basis(), None, 2 * trials.sum()
        beta, covariance, _ = fit(x, beta)
        mean, variance = x @ beta, ((x @ covariance) * x).sum(axis=1)
        for _ in range(batch):
            position = int(np.argmax(1.96 * np.sqrt(variance.clip(0)) - np.abs(mean - line)))
            measure(position)
            # The rest of the batch allows for what this one will show.
            link = covariance @ x[position] / np.sqrt(noise + variance[position])
            covariance, variance = covariance - np.outer(link, link), variance - (x @ link) ** 2
    x = best_basis()
    return x @ fit(x)[0] >= line


def probit_search(sizes, draw, budget, batch=40):
    """Fit Φ(a + b·√size), and measure at the size nearest to its crossing, again and again."""
    x = np.column_stack([np.ones(len(sizes)), np.sqrt(sizes / sizes.max())])
    (trials, successes), beta = np.zeros((2, len(sizes))), np.array([-2.0, 5.0])

    def loss(beta):
        """With a weak prior that the intercept is a 5% test's."""
        z, off = x @ beta, (beta - [-1.96, 5.0]) / [1.0, 10.0]
        yes, no, density = special.log_ndtr(z), special.log_ndtr(-z), -z * z / 2 - np.log(2 * np.pi) / 2
        slope = successes * np.exp(density - yes) - (trials - successes) * np.exp(density - no)
        return off @ off / 2 - successes @ yes - (trials - successes) @ no, off / [1.0, 10.0] - slope @ x

    wanted = [(position, 10) for position in np.linspace(0, len(sizes) - 1, 10).astype(int)]
    while trials.sum() < budget:
        for position, count in wanted:
            successes[position] += draw(position, count)
            trials[position] += count
        beta = optimize.minimize(loss, beta, jac=True).x
        found = sizes.max() * ((special.ndtri(POWER) - beta[0]) / beta[1]) ** 2
        wanted = [(np.abs(sizes - found).argmin(), int(min(batch, budget - trials.sum())))]
    return found


def bisection(sizes, draw, budget):
    low, high, each = 0, len(sizes) - 1, int(budget / np.ceil(np.log2(len(sizes))))
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if draw(middle, each) >= POWER * each else (middle, high)
    return (sizes[low] + sizes[high]) / 2


def shown(values, places=1):
    return f"{np.mean(values):.{places}f} ± {stats.sem(values):.{places}f}"


def verdicts(runs, only):
    print("| surface | cutline | Gaussian-process search | expected over real errors |")
    for name, make in {"power grid": power_grid, "cluster trial": cluster_trial, "waves": waves}.items():
        if only in name:
            designs = make()
            bases, results = kernel_bases(designs), [study(designs, seed) for seed in range(runs)]
            ours, truth = [wrong(result, designs) for result in results], designs.rates >= designs.line
            theirs = [(gaussian_process(designs, bases, seed) != truth).sum() for seed in range(runs)]
            expected = sum(result.expected_errors for result in results)
            print(
                f"| {name} | {shown(ours)} | {shown(theirs)} | {expected / max(sum(ours), 1):.2f} |",
                flush=True,
            )


def crossing(runs, only):
    print(
        "| test | error of the size in %: cutline | probit search | bisection | interval covers | its width |"
    )
    for name, power, effects, sizes in (
        ("t-test", t_test, (0.25, 0.35, 0.5, 0.7), np.arange(10, 410, 5)),
        ("proportions", two_proportions, (0.42, 0.45, 0.5, 0.55), np.geomspace(20, 600, 80).round()),
    ):
        if only not in name:
            continue
        designs, found = grid(power, effects, sizes, 8000), []
        truth = [optimize.brentq(lambda n, d=d, power=power: power(d, n) - POWER, 10, 600) for d in effects]
        for seed in range(runs):
            for k, row in enumerate(study(designs, seed).crossing("size")):
                searched = [
                    search(
                        sizes, drawing(designs.rates, seed, k * len(sizes)), designs.budget // len(effects)
                    )
                    for search in (probit_search, bisection)
                ]
                errors = np.abs(np.array([row["estimate"], *searched]) / truth[k] - 1)
                found.append(
                    [*errors, row["low"] <= truth[k] <= row["high"], (row["high"] - row["low"]) / truth[k]]
                )
        *errors, covers, width = 100 * np.reshape(found, (runs, len(effects), -1)).mean(axis=1).T
        cells = " | ".join(shown(each, 2) for each in errors)
        print(f"| {name} | {cells} | {covers.mean():.0f}% | {width.mean():.1f}% |", flush=True)


def rough(runs, only):
    print("| the power grid, with | errors | expected over real errors |")
    for name, make in {
        "a step: effects a quarter less past size 150": lambda _: power_grid(
            lambda effect, size: z_test(np.where(size > 150, 0.75, 1) * effect, size)
        ),
        "5 designs far off": functools.partial(with_outliers, 5),
        "18 designs far off": functools.partial(with_outliers, 18),
    }.items():
        if only in name:
            results = [(study(designs := make(seed), seed), designs) for seed in range(runs)]
            errors, expected = (
                [wrong(*each) for each in results],
                [each.expected_errors for each, _ in results],
            )
            print(f"| {name} | {shown(errors)} | {sum(expected) / max(sum(errors), 1):.2f} |", flush=True)


def fit_time(runs, only):
    print("| surface | CPU seconds of result(), which fits anew |")
    for name, make in {"power grid": power_grid, "cluster trial": cluster_trial}.items():
        if only in name:
            rates, features, budget, line = make()
            live = cutline.Study(range(len(rates)), threshold=line, budget=budget, features=features)
            owners = np.repeat(np.arange(len(rates)), np.where(np.abs(rates - line) < 0.03, 100, 3))
            values = np.random.default_rng(0).random(len(owners)) < rates[owners]
            live.import_results(list(zip(owners.tolist(), values.tolist(), strict=True)))
            stamps = [(live.result(), time.process_time())[1] for _ in range(runs + 1)]
            print(f"| {name} | {np.median(np.diff(stamps)):.2f} |", flush=True)


PARTS = {"verdicts": verdicts, "crossing": crossing, "rough": rough, "time": fit_time}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--runs", type=int, default=16)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cutline.CutlineWarning)
    for part in arguments.part or PARTS:
        PARTS[part](arguments.runs, arguments.only)


if __name__ == "__main__":
    main()
