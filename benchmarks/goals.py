"""`top`, `find`, `aim="overall"` and `until="settled"` against the simple ways to do the same.

Usage: python benchmarks goals FOLDER [--part top|find|overall|settled] [--log NAME] [--effort 1]
"""

import argparse
import itertools
import math
from pathlib import Path

import numpy as np
from live import Draws, run_study
from scipy.stats import binom
from sets import BY_NAME, Coins, code_passes

from cutline.planning.budgets import budget_to_reach
from cutline.simulation.outcome import with_error
from cutline.wording import text_table

BATCHES = 40
# A log, how many are wanted, and the values an item.
TOP = (
    ("flaky_tests", "top", 300, 20),
    ("bird_votes", "top", 20, 10),
    ("llm_passes", "top", 300, 4),
    ("book_stars", "top", 100, 20),
    ("caption_ratings", "top", 50, 20),
    ("voice_scores", "top", 10, 30),
    ("voice_scores", "bottom", 10, 30),
)
MULTIPLES = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 9)
# A log, and how many are sought. Many means lie on the first band's edges, and few on the second's.
FIND = (("llm_passes", 60), ("bird_votes", 30), ("flaky_tests", 30))
BANDS = ((0.2, 0.8), (0.15, 0.85))
# A log, and a tight and an ample number of values an item.
SETTLED = (
    ("flaky_tests", 30, 400),
    ("bird_votes", 20, 150),
    ("llm_passes", 6, 40),
    ("caption_ratings", 30, 100),
    ("book_stars", 15, 60),
    ("voice_scores", 15, 150),
    ("test_suite", 20, None),
)
# Columns of code_passes.
MODELS = ("codellama-7b", "codellama-34b+cot", "gpt-3.5-turbo-0613+cot", "gpt-4-0613")


def summary(figures):
    return with_error(np.mean(figures), np.std(figures, ddof=1) / math.sqrt(len(figures)))


def runs_for(budget, effort):
    return max(math.ceil(effort * min(200_000 / budget, 30)), 2)


def equal_repeats(draws, random, sign, count, budget):
    """The budget's remainder goes to some items at random."""
    items = np.resize(random.permutation(len(draws)), budget)
    sums, n = (np.bincount(items, weights, len(draws)) for weights in (sign * draws(items, random), None))
    return best(np.where(n > 0, sums / np.maximum(n, 1), -np.inf), count, random)


def successive_halving(draws, random, sign, count, budget):
    """Equal stages, each of which halves the surplus over the count. Values are kept from stage to stage."""
    alive, (sums, n) = np.arange(len(draws)), np.zeros((2, len(draws)))
    for left in range(max(math.ceil(math.log2(len(draws) / count)), 2), 0, -1):
        spend = min(max(budget // left, len(alive)), budget)
        items, budget = np.resize(random.permutation(alive), spend), budget - spend
        sums += np.bincount(items, sign * draws(items, random), len(draws))
        n += np.bincount(items, None, len(draws))
        keep = round(len(alive) * (count / len(alive)) ** (1 / left))
        alive = alive[best(np.where(n > 0, sums / np.maximum(n, 1), -np.inf)[alive], keep, random)]
    return alive


def best(scores, count, random):
    return np.lexsort([random.random(len(scores)), -scores])[:count]


def top(folder, effort, wanted):
    rows = []
    for name, end, count, per_item in (case for case in TOP if wanted(case[0])):
        dataset, sign, random = BY_NAME[name], 1 if end == "top" else -1, np.random.default_rng(0)
        draws = Draws(dataset.log(folder))
        budget, misses = per_item * len(draws), []
        # An item that ties with the last one wanted is no miss.
        is_miss = sign * draws.means < np.sort(sign * draws.means)[-count]
        for seed in range(runs := runs_for(budget / 2, effort)):
            result = run_study(
                draws, seed, budget // BATCHES, scale=dataset.scale, budget=budget, **{end: count}
            )
            chosen = result.above if end == "top" else result.below
            misses.append((is_miss[chosen].sum(), result.expected_errors / 2))
        made, expected = np.transpose(misses)
        rows.append(
            [name, f"{end} {count}", str(per_item), str(runs), summary(made), f"{expected.mean():.1f}"]
        )
        for rival in (equal_repeats, successive_halving):
            budgets = [round(multiple * budget) for multiple in MULTIPLES]
            curve = [
                np.mean([is_miss[rival(draws, random, sign, count, each)].sum() for _ in range(2 * runs)])
                for each in budgets
            ]
            needed = budget_to_reach(made.mean(), budgets, np.array(curve))
            rows[-1].append(f"over {MULTIPLES[-1]}" if needed is None else f"{needed / budget:.1f}")
    print("Misses, and the multiple of the budget that matches. Targets: equal repeats 2, halving over 1.")
    headings = ("log", "wanted", "an item", "runs", "misses", "expected", "equal repeats", "halving")
    print(text_table(headings, rows, left=2), end="\n\n")


def plain_loop(draws, random, count):
    """Drop an item after four equal values, or after twelve; take it at two passes and two failures."""
    found, spent = [], 0
    for item in random.permutation(len(draws)):
        passes = np.cumsum(draws(np.full(12, item), random))
        is_mixed = np.minimum(passes, np.arange(1, 13) - passes) >= 2
        n = 4 if passes[3] in (0, 4) else is_mixed.argmax() + 1 if is_mixed.any() else 12
        spent += n
        found += [item] * bool(is_mixed[n - 1])
        if len(found) == count:
            break
    return found, spent


def within(means, band):
    return (means >= band[0] - 1e-12) & (means < band[1] - 1e-12)


def fewest_values(means, is_wanted, count, precision, depth=60):
    """The least that a policy can expect to spend, told the means but not whose they are.

    It measures each item that it takes, up to `depth` times. Every cutoff and price of a value give a bound.
    """
    cutoffs, prices = np.meshgrid(precision - np.geomspace(0.003, 0.7, 40), np.geomspace(1e-4, 0.3, 200))
    cutoffs, prices, gain = cutoffs.ravel(), prices.ravel(), None
    for n in range(depth, -1, -1):
        passes = np.arange(n + 1)[:, None]
        chances = binom.pmf(passes, n, means)
        chance, right = chances.sum(axis=1, keepdims=True), (chances @ is_wanted)[:, None]
        stop = np.maximum(right - cutoffs * chance, 0) * (n > 0)
        if gain is not None:
            later = (gain[:-1] * (n + 1 - passes) + gain[1:] * (passes + 1)) / (n + 1)
            stop = np.maximum(stop, later - prices * chance)
        gain = stop
    return np.max(((precision - cutoffs) * count - gain[0]) / prices)


def find(folder, effort, wanted):
    rows = []
    for (name, count), band in itertools.product((case for case in FIND if wanted(case[0])), BANDS):
        draws, random = Draws(BY_NAME[name].log(folder)), np.random.default_rng(0)
        is_within = within(draws.means, band)
        loops = [plain_loop(draws, random, count) for _ in range(200)]
        loop = np.transpose([(len(found), spent, is_within[found].mean()) for found, spent in loops])
        ours, asked = [], round(loop[2].mean(), 3)
        for seed in range(math.ceil(12 * effort)):
            result = run_study(draws, seed, 1, threshold=band, find=count, precision=asked, budget=100_000)
            found = result.select()
            ours.append((len(found), result.spent, is_within[found].mean()))
        case = [name, f"{band[0]}..{band[1]}"]
        for way, (sizes, spent, right) in (("plain loop", loop), ("find", np.transpose(ours))):
            rows.append([*case, way, f"{sizes.mean():.1f}", summary(spent), summary(right)])
        blurred = np.mean([within(draws.means + shift, band) for shift in (-0.01, 0.01)], axis=0)
        for way, is_wanted in (("told", is_within), ("told to 0.01", blurred)):
            least = fewest_values(draws.means, is_wanted, count, asked)
            rows.append([*case, way, str(count), f"{least:.0f}", str(asked)])
    print("`find` is asked for the precision that the loop has. Target: fewer values.")
    print(text_table(("log", "band", "by", "found", "values", "share right"), rows, left=3), end="\n\n")


def overall(folder, effort, wanted):
    """Equal repeats have the variance Σp(1 − p)/(K²·n), which gives the budget that would match."""
    rows, ends = [], []
    for model in filter(wanted, MODELS):
        draws = Coins(code_passes(folder)[model])
        truth, noise = draws.means.mean(), np.mean(draws.means * (1 - draws.means))
        for per_item in (5, 10):
            budget, runs = per_item * len(draws), math.ceil(100 * effort)
            found = [
                run_study(draws, seed, budget // 10, aim="overall", budget=budget).overall
                for seed in range(runs)
            ]
            squares = np.array([(each.estimate - truth) ** 2 for each in found]) * budget / noise
            covers = np.mean([each.low <= truth <= each.high for each in found])
            needed = with_error(1 / squares.mean(), squares.std() / math.sqrt(runs) / squares.mean() ** 2)
            rows.append([model, str(per_item), str(runs), f"{covers:.0%}", needed])
        ends.append([model])
        for gap in (0.2, 0.1, 0.03):
            settings = {"aim": "overall", "threshold": truth - gap, "budget": 100_000}
            ends[-1].append(summary([run_study(draws, seed, 25, **settings).spent for seed in range(4)]))
    print("aim='overall' on code_passes: the multiple of the budget that equal repeats need. Target: 1.3.")
    print(text_table(("model", "an item", "runs", "covers", "equal repeats"), rows), end="\n\n")
    print("The values that settle the mean, by its distance from the threshold.")
    print(text_table(("model", "0.2", "0.1", "0.03"), ends), end="\n\n")


def settled(folder, effort, wanted):
    rows = []
    for name, *levels in (case for case in SETTLED if wanted(case[0])):
        dataset = BY_NAME[name]
        draws = Draws(dataset.log(folder))
        for per_item in filter(None, levels):
            budget, rows = per_item * len(draws), [*rows, [name, str(per_item)]]
            settings = {"threshold": dataset.threshold, "scale": dataset.scale, "until": "settled"}
            for policy in ("uniform", "auto"):
                results = (
                    run_study(draws, seed, budget // BATCHES, budget=budget, policy=policy, **settings)
                    for seed in range(runs_for(10 * budget, effort))
                )
                rows[-1].append(summary([len(result.settled) for result in results]))
    print("Settled verdicts. Target: never fewer than equal repeats, and a tenth more at tight budgets.")
    print(text_table(("log", "an item", "equal repeats", "auto"), rows), end="\n\n")


def main():
    parts = {"top": top, "find": find, "overall": overall, "settled": settled}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--log", choices=[*BY_NAME, *MODELS], action="append")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the number of runs")
    given = parser.parse_args()
    for part in given.part or parts:
        parts[part](given.folder, given.effort, (given.log or [*BY_NAME, *MODELS]).__contains__)


if __name__ == "__main__":
    main()
