"""`auto` against the other policies: on the logs, in rounds, when misled, and with costs and samples.

Usage: python benchmarks auto FOLDER [--part sets|rounds|misleading|costs|guess|samples] [--effort 1]
"""

import argparse
import csv
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from sets import BY_NAME, SETS

import cutline
from cutline.planning.budgets import budget_to_reach, geometric_budgets
from cutline.simulation.experiments import run_experiment
from cutline.simulation.outcome import with_error
from cutline.simulation.pricing import Pricing
from cutline.simulation.runs import run_block
from cutline.simulation.setups import SETUPS
from cutline.theory.limit import fewest_errors
from cutline.wording import text_table

BASELINES = ("uniform", "lsa", "kl-lsa")
MOST_MULTIPLE = 9
# Each set's budget is the cost of this many tickets for every item.
COSTLY = {"flaky_tests": 20, "llm_passes": 4, "bird_votes": 10, "voice_scores": 30}
SAMPLED = {"flaky_tests": 6, "llm_passes": 2, "bird_votes": 3, "voice_scores": 4}
SIGMA, OVERHEAD, SAMPLES = 1.5, 0.01, 8
# Tickets are asked for a few at a time, as by workers.
WORKERS = 4


def runs_for(dataset, effort):
    """Enough for a standard error of 2% at most, since errors are roughly Poisson."""
    return math.ceil(effort * max(2500 / dataset.reference.singly, 10))


def mean_and_error(simulation):
    return float(simulation.aggregate_regret[-1]), float(simulation.aggregate_regret_se[-1])


def geometric_mean(figures):
    """Of (value, standard error) pairs."""
    values, errors = np.array(figures).T
    mean = math.exp(np.log(values).mean())
    return with_error(mean, mean * math.hypot(*(errors / values)) / len(values))


def multiple_to_match(curve, budget, errors, se):
    """The standard error is carried over from those of the target and of the curve."""

    def multiple(target):
        needed = budget_to_reach(target, curve.budgets, curve.aggregate_regret)
        return MOST_MULTIPLE if needed is None else needed / budget

    noise = math.hypot(se, np.interp(multiple(errors) * budget, curve.budgets, curve.aggregate_regret_se))
    return multiple(errors), (multiple(errors - noise) - multiple(errors + noise)) / 2


def on_sets(folder, effort, workers):
    errors_rows, multiple_rows, multiples = [], [], {name: [] for name in BASELINES}
    for dataset in SETS:
        log, runs = dataset.log(folder), runs_for(dataset, effort)
        experiment, budget = dataset.experiment(log, "auto"), dataset.budget(log)
        errors, se = mean_and_error(run_experiment(experiment, runs, workers=workers))
        budgets = sorted({budget, *geometric_budgets(budget / 2, budget * MOST_MULTIPLE)})
        column, row = budgets.index(budget), [dataset.name, f"{runs:,}"]
        for name in BASELINES:
            curve = run_experiment(dataset.experiment(log, name, budgets=budgets), runs, workers=workers)
            row.append(with_error(curve.aggregate_regret[column], curve.aggregate_regret_se[column]))
            multiples[name].append(multiple_to_match(curve, budget, errors, se))
        row.append(with_error(errors, se))
        if dataset.scale == "binary":
            limit = fewest_errors(experiment.source.means, dataset.question, budget)
            row += [f"{limit:.1f}", with_error(100 * (errors / limit - 1), 100 * se / limit) + "%"]
        errors_rows.append([*row, "", ""][:8])
        multiple_rows.append([dataset.name, *(with_error(*multiples[name][-1]) for name in BASELINES)])
    multiple_rows.append(["geometric mean", *(geometric_mean(multiples[name]) for name in BASELINES)])
    print("Wrong verdicts. Target: within 12% of the limit, or 25% on test_suite; the aim is 5%.")
    print(text_table(("set", "runs", *BASELINES, "auto", "limit", "over it"), errors_rows), end="\n\n")
    print(
        f"The multiple of the budget that matches auto, up to {MOST_MULTIPLE}. Targets: uniform 5.1, lsa 2.3."
    )
    print(text_table(("set", *BASELINES), multiple_rows), end="\n\n")


def in_rounds(folder, effort, workers):
    rows, ratios = [], {10: [], 3: []}
    for dataset in SETS:
        experiment, row = dataset.experiment(dataset.log(folder), "auto"), [dataset.name]
        for rounds, reference in (
            (10, dataset.reference.in_ten_rounds),
            (3, dataset.reference.in_three_rounds),
        ):
            found = run_experiment(
                replace(experiment, rounds=rounds), runs_for(dataset, effort), workers=workers
            )
            errors, se = mean_and_error(found)
            ratios[rounds].append((errors / reference, se / reference))
            row += [with_error(errors, se), f"{reference:g}"]
        rows.append(row)
    rows.append(["geometric mean of ratios", geometric_mean(ratios[10]), "", geometric_mean(ratios[3]), ""])
    print("Wrong verdicts in equal rounds. Target: a ratio to the reference of 1 at most; the aim is 0.95.")
    print(text_table(("set", "10 rounds", "reference", "3 rounds", "reference"), rows), end="\n\n")


def misleading_populations():
    """Each is a name, the arguments of `simulate`, and a number of runs."""
    for number, (means, budget) in SETUPS.items():
        runs = 10_000 if budget == 1000 else 1500
        yield f"Setup {number}", {"means": means, "threshold": 0.5, "budgets": [budget]}, runs
    random = np.random.default_rng(0)
    yes_no = {
        "two tight clusters": (np.repeat([0.44, 0.56], 100), 0.5, 100),
        "clusters, unevenly placed": (np.repeat([0.1, 0.53], 100), 0.5, 100),
        "all on one side": (random.uniform(0.52, 0.7, 200), 0.5, 50),
        "one rare outlier": (np.r_[np.full(499, 0.9), 0.6], 0.75, 10),
        "one rare outlier, far out": (np.r_[np.full(499, 0.001), 0.1], 0.02, 50),
    }
    for name, (means, threshold, per_item) in yes_no.items():
        yield name, {"means": means, "threshold": threshold, "budgets": [per_item * len(means)]}, 600
    tails = {"means": 0.3 * random.standard_cauchy(300), "sd": 1.0, "threshold": 0.0, "budgets": [9000]}
    yield "heavy tails of means", tails, 300
    values = [mean + random.standard_t(2.5, 2000) for mean in random.normal(0, 0.6, 300)]
    yield "heavy tails of noise", {"means": values, "scale": "real", "threshold": 0.0, "budgets": [9000]}, 300


def when_misled(folder, effort, workers):
    rows = []
    for name, arguments, runs in misleading_populations():
        # LSA is told the noise, which auto has to learn.
        sigma = arguments.get("sd") or ("scale" in arguments and np.std(arguments["means"], axis=1).mean())
        auto, lsa = (
            cutline.simulate(**arguments, policy=policy, runs=math.ceil(runs * effort), workers=workers)
            for policy in ("auto", cutline.policies.LSA(sigma=sigma or 0.5))
        )
        ratio = auto.errors.mean() / lsa.errors.mean()
        se = np.std(auto.errors - ratio * lsa.errors, ddof=1) / math.sqrt(len(lsa.errors)) / lsa.errors.mean()
        rows.append(
            (name, *(with_error(*mean_and_error(each)) for each in (auto, lsa)), with_error(ratio, se))
        )
    print("Wrong verdicts. Target: a ratio of 1.03 at most, and 0.9 on Setups 3 and 5.")
    print(text_table(("population", "auto", "lsa", "ratio"), rows))


class SeededDraws:
    """Draws with replacement from a log. Studies with the same seed see the same values of each item."""

    def __init__(self, dataset, log, seed):
        self.question, self.seed = dataset.question, seed
        order = np.argsort(log.positions, kind="stable")
        cuts = np.cumsum(np.bincount(log.positions))[:-1]
        self.values, counts = np.split(log.values[order], cuts), np.split(log.counts[order], cuts)
        self.shares = [np.cumsum(each) / each.sum() for each in counts]
        self.means = np.array([np.average(v, weights=c) for v, c in zip(self.values, counts, strict=True)])

    def study(self, dataset, **settings):
        self.rngs = [np.random.default_rng([self.seed, item]) for item in range(len(self.means))]
        question = {"threshold": dataset.threshold, "scale": dataset.scale}
        return cutline.Study(range(len(self.means)), seed=self.seed, **question, **settings)

    def __call__(self, item, size=None):
        return self.values[item][self.shares[item].searchsorted(self.rngs[item].random(size))]

    def errors(self, study):
        """An item with no side is wrong."""
        sides = [{"below": 0, "above": 1, None: -1}[verdict.side] for verdict in study.result()]
        return int(self.question.is_wrong(np.array(sides), self.means).sum())


def costs_of(name, log, folder, seed):
    if name != "flaky_tests":
        return np.random.default_rng(seed).lognormal(0, SIGMA, len(log.items))
    with Path(folder, "test_seconds.csv").open(newline="") as file:
        seconds = {item: float(cell) for item, cell in list(csv.reader(file))[1:] if cell}
    usual = np.median([seconds[item] for item in log.items if item in seconds])
    return np.array([seconds.get(item, usual) + OVERHEAD for item in log.items])


def ignoring(dataset, draws, costs, money):
    """A study that counts tickets, stopped when the money is gone."""
    study = draws.study(dataset, budget=10**9)
    while True:
        for ticket in (tickets := study.ask(WORKERS)):
            if (money := money - costs[ticket.item]) < 0:
                study.release(*tickets[tickets.index(ticket) :])
                return draws.errors(study)
            study.tell(ticket, draws(ticket.item))


def knowing(dataset, log, costs, money, seed, rounds=None):
    """By the simulator, which makes a live study's choices: cheap items take a great many tickets."""
    pricing = Pricing.of(costs, 1)
    experiment = dataset.experiment(log, "auto", budgets=[pricing.steps(money)], rounds=rounds, seed=seed)
    return run_block(replace(experiment, pricing=pricing), range(1)).errors.item()


def guessing(dataset, draws, costs, money):
    """One guess for all, and each ticket's real cost is told."""
    study = draws.study(dataset, budget=money, costs=1.0)
    while tickets := study.ask(WORKERS):
        study.tell_many((ticket, draws(ticket.item), None, costs[ticket.item]) for ticket in tickets)
    return draws.errors(study)


def on_costs(name, log, folder, seed):
    dataset, costs = BY_NAME[name], costs_of(name, log, folder, seed)
    money = COSTLY[name] * costs.sum()
    known = (knowing(dataset, log, costs, money, seed, rounds) for rounds in (None, 3))
    return ignoring(dataset, SeededDraws(dataset, log, seed), costs, money), *known


def on_guess(name, log, folder, seed):
    dataset, costs = BY_NAME[name], costs_of(name, log, folder, seed)
    given = dataset, SeededDraws(dataset, log, seed), costs, COSTLY[name] * costs.sum()
    return ignoring(*given), guessing(*given)


def on_samples(name, log, folder, seed):
    dataset, budget = BY_NAME[name], SAMPLED[name] * len(log.items)
    draws = SeededDraws(dataset, log, seed)
    study = draws.study(dataset, budget=budget)
    while tickets := study.ask():
        first, *others = draws(tickets[0].item, SAMPLES)
        study.tell(tickets[0], first)
        study.import_results((tickets[0].item, value) for value in others)
    found = [draws.errors(study)]
    for policy in ("auto", "uniform"):
        study = draws.study(dataset, budget=budget, samples=SAMPLES, policy=policy)
        while tickets := study.ask():
            study.tell(tickets[0], draws(tickets[0].item, SAMPLES))
        found.append(draws.errors(study))
    return found


def compare(run, names, headings, folder, runs):
    """Each way's mean errors, and the ratio of the second way's to the first's, with its paired error."""
    rows = []
    for name in names:
        log = BY_NAME[name].log(folder)
        errors = np.array([run(name, log, folder, seed) for seed in range(runs)])
        means, root = errors.mean(axis=0), math.sqrt(runs)
        ratio = means[1] / means[0]
        ratio_error = (errors[:, 1] - ratio * errors[:, 0]).std(ddof=1) / root / means[0]
        cells = map(with_error, means, errors.std(axis=0, ddof=1) / root)
        rows.append([name, *cells, with_error(ratio, ratio_error)])
    print(text_table(["set", *headings], rows))


def with_costs(folder, effort, workers):
    headings = ["ignored", "known", "known, 3 rounds", "known/ignored (target 0.75)"]
    compare(on_costs, COSTLY, headings, folder, math.ceil(20 * effort))


def with_a_guess(folder, effort, workers):
    compare(on_guess, COSTLY, ["ignored", "one guess", "guess/ignored"], folder, math.ceil(20 * effort))


def with_samples(folder, effort, workers):
    headings = ["1 told, 7 imported", "samples=8", "equal repeats", "samples/imported (target 1)"]
    compare(on_samples, SAMPLED, headings, folder, math.ceil(20 * effort))


def main():
    parts = {"sets": on_sets, "rounds": in_rounds, "misleading": when_misled}
    parts |= {"costs": with_costs, "guess": with_a_guess, "samples": with_samples}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the number of runs")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    for part in arguments.part or parts:
        parts[part](arguments.folder, arguments.effort, arguments.workers)


if __name__ == "__main__":
    main()
