"""What knowing the costs saves, and what several values a ticket do, on real logs.

Usage: python benchmarks/costs.py FOLDER [--part costs|guess|samples] [--runs 20] [--set NAME]
"""

import argparse
import csv
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from sets import BY_NAME

import cutline
from cutline.simulation.outcome import with_error
from cutline.simulation.pricing import Pricing
from cutline.simulation.runs import run_block
from cutline.wording import text_table

# Each set's budget is the cost of this many tickets for every item.
COSTLY = {"flaky_tests": 20, "llm_passes": 4, "bird_votes": 10, "voice_scores": 30}
SAMPLED = {"flaky_tests": 6, "llm_passes": 2, "bird_votes": 3, "voice_scores": 4}
SIGMA, OVERHEAD, SAMPLES = 1.5, 0.01, 8
# Tickets are asked for a few at a time, as by workers.
WORKERS = 4


class Draws:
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
    return ignoring(dataset, Draws(dataset, log, seed), costs, money), *known


def on_guess(name, log, folder, seed):
    dataset, costs = BY_NAME[name], costs_of(name, log, folder, seed)
    given = dataset, Draws(dataset, log, seed), costs, COSTLY[name] * costs.sum()
    return ignoring(*given), guessing(*given)


def on_samples(name, log, folder, seed):
    dataset, budget = BY_NAME[name], SAMPLED[name] * len(log.items)
    draws = Draws(dataset, log, seed)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--part", choices=("costs", "guess", "samples"))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--set", action="append", choices=COSTLY)
    given = parser.parse_args()
    if given.part in (None, "costs"):
        headings = ["ignored", "known", "known, 3 rounds", "known/ignored (target 0.75)"]
        compare(on_costs, given.set or COSTLY, headings, given.folder, given.runs)
    if given.part in (None, "guess"):
        headings = ["ignored", "one guess", "guess/ignored"]
        compare(on_guess, given.set or COSTLY, headings, given.folder, given.runs)
    if given.part in (None, "samples"):
        headings = ["1 told, 7 imported", "samples=8", "equal repeats", "samples/imported (target 1)"]
        compare(on_samples, given.set or SAMPLED, headings, given.folder, given.runs)


if __name__ == "__main__":
    main()
