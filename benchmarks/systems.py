"""Two systems on one budget, against equal repeats: pairs of models, timings, and a machine that drifts.

Usage: python benchmarks systems FOLDER [--part models|timings|drift] [--runs 20] [--pair OLD NEW]

A measurement is a draw, with replacement, from an item's logged values, and the truth is that of the whole
log.
"""

import argparse
import collections
import csv
import itertools
import math
from pathlib import Path

import numpy as np
from scipy import stats

import cutline
from cutline.wording import text_table

SYSTEMS = ("old", "new")
MARGIN, LINE, EACH = 0.25, 1.05, 5
PAIRS = [
    ("codellama-13b+cot", "codellama-34b+cot"),
    ("gpt-3.5-turbo-0613+cot", "gpt-3.5-turbo-0613"),
    ("codellama-7b", "codellama-13b"),
]


def compare(draw, items, seed, **settings):
    """`draw(item, system)` takes the system as 0 or 1."""
    return cutline.classify(
        lambda item, system: draw(item, SYSTEMS.index(system)),
        range(items),
        **{"systems": SYSTEMS, "budget": 2 * EACH * items, "seed": seed, "progress": False} | settings,
    )


def mean_text(values):
    return f"{np.mean(values):.1f} ± {stats.sem(values):.1f}"


def sides_of(differences):
    return (differences > MARGIN + 1e-9) * 1 - (differences < -MARGIN - 1e-9)


def equal_repeats(rates, each):
    """The mean count of wrong verdicts, with `each` values of each system."""
    old, new = np.random.default_rng(each).binomial(each, rates[:, None], (2, 300, rates.shape[1])) / each
    return np.sum(sides_of(new - old) != sides_of(rates[1] - rates[0]), axis=1).mean()


def budget_to_match(rates, errors):
    """As a multiple of the study's. Errors don't fall steadily with the count, so the best so far stands."""
    counts = np.arange(EACH, 6 * EACH)
    best = np.minimum.accumulate([equal_repeats(rates, each) for each in counts])
    first = int(np.argmax(best <= errors))
    return np.interp(-errors, -best[first - 1 : first + 1], counts[first - 1 : first + 1]) / EACH


def models(folder, runs, pairs):
    with (folder / "code_passes.csv").open(encoding="utf-8") as file:
        tasks = list(csv.DictReader(file))
    rows = []
    for pair in pairs:
        rates = np.array([[float(task[model]) / 10 for task in tasks] for model in pair])
        truth, figures = rates[1] - rates[0], []
        for seed in range(runs):
            random = np.random.default_rng(seed)
            result = compare(
                lambda item, system, random=random, rates=rates: random.random() < rates[system, item],
                len(tasks),
                seed,
                threshold=(-MARGIN, MARGIN),
            )
            sides = np.array([("below", "within", "above").index(verdict.side) - 1 for verdict in result])
            overall, listed = result.overall, result.select(0.9, side="worse")
            figures.append(
                [
                    np.sum(sides != sides_of(truth)),
                    result.expected_errors,
                    overall.estimate - truth.mean(),
                    overall.low <= truth.mean() <= overall.high,
                    len(listed),
                    np.sum(truth[listed] < -MARGIN),
                ]
            )
        wrong, expected, misses, covers, listed, right = np.transpose(figures)
        equal_error = math.sqrt((rates * (1 - rates)).sum() / EACH) / len(tasks)
        rows.append(
            [
                " → ".join(pair),
                f"{equal_repeats(rates, EACH):.0f}",
                mean_text(wrong),
                f"{expected.mean():.0f}",
                f"{budget_to_match(rates, wrong.mean()):.2f}×",
                f"{math.sqrt(np.mean(misses**2)) / equal_error:.2f}×",
                f"{covers.mean():.0%}",
                f"{right.sum() / listed.sum():.0%} of {listed.mean():.0f}",
            ]
        )
    headings = [
        "old → new",
        "equal",
        "cutline",
        "expected",
        "equal needs",
        "overall error",
        "covers",
        "90% list",
    ]
    print(text_table(headings, rows))


def timings(folder, runs):
    logged = collections.defaultdict(lambda: collections.defaultdict(list))
    with (folder / "benchmark_seconds.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            logged[row["item"]][row["system"]].append(float(row["value"]))
    seconds = np.array([[each[system] for system in sorted(each)] for each in logged.values()])
    ratios = np.median(seconds[:, 1, :, None] / seconds[:, 0, None, :], axis=(1, 2))
    is_slower, mean_ratio, rows = ratios >= LINE, stats.gmean(ratios), []
    for stalls in (0.0, 0.05):
        figures = []
        for seed in range(runs):
            random = np.random.default_rng(seed)

            def draw(item, system, random=random, stalls=stalls):
                stall = random.uniform(1.5, 10) if random.random() < stalls else 1.0
                return seconds[item, system, random.integers(seconds.shape[2])] * stall

            result = compare(draw, len(seconds), seed, scale="positive", threshold=LINE)
            old, new = np.array(
                [
                    [[draw(item, system) for _ in range(EACH)] for item in range(len(seconds))]
                    for system in (0, 1)
                ]
            )
            by_medians = np.median(new, axis=1) / np.median(old, axis=1) >= LINE
            tested = by_medians & (stats.mannwhitneyu(new, old, axis=1).pvalue < 0.05)
            guesses = (by_medians, tested, [verdict.side == "above" for verdict in result])
            covers = result.overall.low <= mean_ratio <= result.overall.high
            figures.append([*(np.sum(each != is_slower) for each in guesses), result.expected_errors, covers])
        *errors, expected, covers = np.transpose(figures)
        rows.append(
            [f"{stalls:.0%}", *map(mean_text, errors), f"{expected.mean():.1f}", f"{covers.mean():.0%}"]
        )
    print(
        text_table(["stalls", "equal: medians", "with Mann–Whitney", "cutline", "expected", "covers"], rows)
    )


def drift(runs):
    """Identical systems with 1% noise, on a machine whose speed moves by three times the margin."""
    shapes = {
        "a steady rise": lambda call: call / 1200,
        "a wave of 50 calls": lambda call: math.sin(call / 8),
        "every other call": lambda call: call % 2,
    }
    rows = []
    for name, shape in shapes.items():
        changed, level = 0, 0
        for seed in range(runs):
            random, calls = np.random.default_rng(seed), itertools.count()

            def draw(item, system, random=random, calls=calls, shape=shape):
                return (item + 1) * (1 + 3 * (LINE - 1) * shape(next(calls))) * random.lognormal(0, 0.01)

            settings = {
                "scale": "positive",
                "threshold": (1 / LINE, LINE),
                "strict": True,
                "until": "settled",
            }
            result = compare(draw, 20, seed, budget=1200, **settings)
            changed += bool(set(result.settled) - set(result.within))
            level += len(set(result.settled) & set(result.within))
        rows.append([name, f"{changed} of {runs}", f"{level / runs:.1f}"])
    print(text_table(["drift", "runs that settle a change", "settled as level, of 20"], rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=["models", "timings", "drift"])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--pair", nargs=2, action="append", help="two models of code_passes")
    given = parser.parse_args()
    if given.part in (None, "models"):
        models(given.folder, given.runs, given.pair or PAIRS)
    if given.part in (None, "timings"):
        timings(given.folder, given.runs)
    if given.part in (None, "drift"):
        drift(given.runs)


if __name__ == "__main__":
    main()
