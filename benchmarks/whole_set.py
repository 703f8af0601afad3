"""Are `overall`, `how_many`, `select` and `expected_errors` honest? Studies by `auto` on the logs.

Usage: python benchmarks/whole_set.py FOLDER [--part logs|features|gate] [--log NAME] [--effort 1]
"""

import argparse
import csv
import math
from pathlib import Path

import numpy as np
from live import Draws, run_study
from sets import BY_NAME

from cutline.results.gate import Gate, outcome_of
from cutline.simulation.outcome import with_error
from cutline.wording import text_table

BATCHES = 25
HEADINGS = ("runs", "overall covers", "width", "count covers", "selected", "right", "expected errors")


class Coins:
    def __init__(self, means):
        self.means = means

    def __len__(self):
        return len(self.means)

    def __call__(self, items, random):
        return random.random(len(items)) < self.means[items]


def ratio(over, under):
    value = over.mean() / under.mean()
    return with_error(value, np.std(over - value * under, ddof=1) / math.sqrt(len(over)) / under.mean())


def figures(draws, runs, **settings):
    """`width` is the interval's, over that of the narrowest normal one that the real errors allow."""
    truth, mean, found = draws.means >= settings["threshold"] - 1e-12, draws.means.mean(), []
    for seed in range(runs):
        result = run_study(draws, seed, settings["budget"] // BATCHES, **settings)
        overall, count, chosen = result.overall, result.how_many(), result.select(0.95)
        found.append(
            (
                overall.low <= mean <= overall.high,
                overall.high - overall.low,
                (overall.estimate - mean) ** 2,
                count.low <= truth.sum() <= count.high,
                len(chosen),
                truth[chosen].sum(),
                result.expected_errors,
                (~truth[result.above]).sum() + truth[result.below].sum(),
            )
        )
    covers, width, squared, counted, selected, right, expected, errors = np.transpose(found)
    return [
        str(runs),
        f"{covers.mean():.0%}",
        f"{width.mean() / 3.92 / math.sqrt(squared.mean()):.2f}",
        f"{counted.mean():.0%}",
        f"{selected.mean():.0f}",
        ratio(right, selected),
        ratio(expected, errors),
    ]


def on_logs(given):
    print("Targets: overall covers 90 to 99%; width 1.5 at most; 0.93 right; expected errors 0.75 to 1.25.")
    for name in given.log or BY_NAME:
        dataset = BY_NAME[name]
        draws = Draws(dataset.log(given.folder))
        budget = dataset.per_item * len(draws)
        runs = math.ceil(given.effort * min(max(3_000_000 / budget, 10), 100))
        row = figures(draws, runs, threshold=dataset.threshold, scale=dataset.scale, budget=budget)
        print(text_table(("log", *HEADINGS), [(name, *row)]), flush=True)


def with_features(given):
    with (given.folder / "code_passes.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    known = ("7b", "13b", "34b", "7b+cot", "13b+cot")
    features = {name: [float(row[f"codellama-{name}"]) for row in rows] for name in known}
    draws = Coins(np.array([float(row["codellama-34b+cot"]) for row in rows]) / 10)
    runs = math.ceil(30 * given.effort)
    rows = [
        (str(budget), *figures(draws, runs, threshold=0.55, budget=budget, features=features))
        for budget in (400, 1600)
    ]
    print("code_passes, 800 items, with five other models' scores as features.")
    print(text_table(("budget", *HEADINGS), rows))


def gate(given):
    gates = {
        "best guesses": Gate(["above"]),
        "--certainty 90%": Gate(["above"], certainty=0.9),
        "and --allow 2": Gate(["above"], 2, 0.9),
    }
    healthy, rows = np.random.default_rng(0).uniform(0.93, 1, 100), []
    for suite, rates in (("healthy", healthy), ("3 broken", np.r_[healthy[3:], 0.5, 0.6, 0.7])):
        for per_item in (10, 40, 150):
            results = [
                run_study(Coins(rates), seed, 10 * per_item, threshold=0.9, budget=100 * per_item)
                for seed in range(math.ceil(30 * given.effort))
            ]
            rows.append([suite, str(per_item)])
            for each in gates.values():
                outcomes = [outcome_of(each.findings(result, each.changes(result))) for result in results]
                rows[-1].append(
                    " / ".join(str(outcomes.count(way)) for way in ("passed", "unsure", "failed"))
                )
    print("100 tests at a line of 0.9: the runs that pass / can't tell / fail.")
    print(text_table(("suite", "runs a test", *gates), rows))


def main():
    parts = {"logs": on_logs, "features": with_features, "gate": gate}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--log", choices=BY_NAME, action="append")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the number of runs")
    given = parser.parse_args()
    for part in given.part or parts:
        parts[part](given)


if __name__ == "__main__":
    main()
