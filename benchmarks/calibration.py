"""Is every stated chance and interval true? Live studies on the logs, and on items that break the model.

Usage: python benchmarks calibration FOLDER [--part logs|models|find|top|compare] [--case WORD]
                                               [--effort 1] [--plot FILE]

Targets, in every row: a 95% interval covers at least 90% of the time, a list is at most 3 points under its
precision of 0.9, and the expected errors are 0.7 to 1.4 times the real ones, or within one. * marks a miss.
"""

import argparse
import math
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import robustness
from live import Draws, run_study
from matplotlib.figure import Figure
from scipy.special import expit
from sets import BY_NAME, SETS, Coins, code_passes

from cutline.simulation.plots import COLOURS
from cutline.wording import text_table

PRECISION, GROUPS = 0.9, 4
EVEN = (np.arange(400) + 0.5) / 400
# Of the chance that a verdict is wrong. A bin is drawn if it should hold this many wrong verdicts.
BINS, FEWEST_WRONG = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 1]), 10


class Noisy(Coins):
    """Real values: `draw(random, means)` gives one for each mean."""

    def __init__(self, means, draw):
        self.means, self._draw = means, draw

    def __call__(self, items, random):
        return self._draw(random, self.means[items])


def three_heaps(middle):
    return np.repeat([0.05, middle, 0.9], [200, 160, 40])


def plain(means, threshold, per_item):
    return lambda _: (Coins(means), {"threshold": threshold, "budget": per_item * len(means)}, 0.1)


def real(means, draw, threshold, per_item):
    def make(random):
        draws = Noisy(means(random), draw)
        return draws, {"threshold": threshold, "scale": "real", "budget": per_item * len(draws)}, 0.1

    return make


def costs_follow_means(_):
    return Coins(EVEN, 8), {"threshold": 0.8, "budget": 2, "samples": 8, "costs": 0.02 - 0.018 * EVEN}, 30


def dear_items_fail(random):
    costs = random.lognormal(0, 1, 400)
    means = np.where(costs > np.quantile(costs, 0.75), random.beta(1, 6, 400), random.beta(6, 1, 400))
    return Coins(means), {"threshold": 0.6, "budget": 500, "costs": costs}, 0.2


def featured(change, budget):
    """The feature x gives the means, but for those that `change(random, x, means)` alters."""

    def make(random):
        x = random.random(1000)
        means = change(random, x, expit(8 * (x - 0.5) + random.normal(0, 0.5, 1000)))
        return Coins(means), {"threshold": 0.5, "budget": budget, "features": {"x": x}}, 0.2

    return make


def made_up():
    """A name, a number of runs, and what makes a run's draws, settings and batch: tickets, or a share."""
    yield "even rates, 5 values an item", 40, plain(EVEN, 0.5, 5)
    yield "even rates, 20", 30, plain(EVEN, 0.5, 20)
    yield "normal", 30, real(lambda r: r.normal(0, 1, 300), lambda r, means: r.normal(means), 0.5, 8)
    yield "a true feature", 12, featured(lambda r, x, means: means, 800)
    yield "rare failures", 40, plain(np.repeat([0.05, 0.001], [10, 990]), 0.02, 2)
    yield "costs follow the means", 12, costs_follow_means
    yield "the dearest quarter fails", 12, dear_items_fail
    for per_item in (5, 20):
        yield f"40% at 0.45, line 0.5, {per_item}", 30, plain(three_heaps(0.45), 0.5, per_item)
        heap = np.r_[np.full(120, 0.55), np.linspace(0, 1, 280)]
        yield f"30% at 0.55, line 0.5, {per_item}", 30, plain(heap, 0.5, per_item)
    corner = featured(lambda r, x, means: np.where((x < 0.15) & (r.random(1000) < 0.5), 0.9, means), 800)
    yield "a feature that is wrong in one corner", 12, corner
    yield (
        "a feature that is wrong for 5%",
        12,
        featured(lambda r, x, m: np.where(r.random(1000) < 0.05, 1 - m, m), 1500),
    )
    yield (
        "heavy tails of means",
        30,
        real(lambda r: 0.3 * r.standard_cauchy(300), lambda r, m: r.normal(m), 0, 10),
    )
    for name in ("Student's t, 2.5", "3% stalls", "normal, spread grows"):
        yield name, 30, real(lambda _: robustness.MEANS, robustness.SHAPES[name], 1, 30)


def logs(folder):
    for dataset in SETS:
        draws = Draws(dataset.log(folder))
        settings = {
            "threshold": dataset.threshold,
            "scale": dataset.scale,
            "budget": dataset.per_item * len(draws),
        }
        yield (
            dataset.name,
            min(3_000_000 // settings["budget"] + 1, 40),
            lambda _, run=(draws, settings, 0.04): run,
        )
    passes = code_passes(folder)
    features = {name: passes[f"codellama-{name}"] for name in ("7b", "13b", "34b", "7b+cot", "13b+cot")}
    settings = {"threshold": 0.55, "budget": 800, "features": features}
    yield "code_passes with features", 12, lambda _: (Coins(passes["codellama-34b+cot"]), settings, 0.2)


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def claims(make, seed):
    """What one study claims, and what is true."""
    random = np.random.default_rng([seed, 1])
    draws, settings, batch = make(random)
    result = run_study(draws, seed, batch if batch > 1 else round(batch * settings["budget"]), **settings)
    means, is_above = draws.means, draws.means >= settings["threshold"] - 1e-12
    found = {
        "overall": holds(result.overall, means.mean()),
        "width": result.overall.high - result.overall.low,
    }
    found["how_many"] = holds(result.how_many(), is_above.sum())
    # Topics differ in their means, but overlap.
    group = (
        (means.argsort().argsort() / len(means) + random.random(len(means))).argsort().argsort()
        * GROUPS
        // len(means)
    )
    by_group = result.overall_by(dict(enumerate(group.tolist())))
    found["overall_by"] = np.mean(
        [holds(each, means[group == name].mean()) for name, each in by_group.items()]
    )
    if settings.get("scale", "binary") == "binary":
        found["pass_at"] = holds(result.pass_at(5), np.mean(1 - (1 - means) ** 5))
    for side, truth in (("above", is_above), ("below", ~is_above)):
        chosen = result.select(PRECISION, side=side)
        found[side] = len(chosen), truth[chosen].sum()
    found["errors"] = np.array(
        [(1 - v.p_correct, (v.side == "above") != is_above[v.item]) for v in result if v.side]
    )
    return found


def coverage(covers):
    return f"{np.mean(covers):.0%}{'*' * bool(np.mean(covers) < 0.9)}" if len(covers) else ""


def precision(lists):
    size, right = np.mean(lists, axis=0)
    return (
        f"{right / size:.2f}{'*' * bool(right / size < PRECISION - 0.03)} of {size:.0f}"
        if size >= 1
        else "none"
    )


def errors(expected, made):
    is_near = abs(expected - made) <= 1 or 0.7 * made <= expected <= 1.4 * made
    return f"{expected:.1f} / {made:.1f}{'*' * (not is_near)}"


def chances(cases, given):
    """The table of these cases. With `--plot`, also their stated chances against what happened."""
    rows, verdicts = [], {}
    for name, runs, make in (case for case in cases if is_wanted(case[0], given)):
        found, runs = defaultdict(list), math.ceil(runs * given.effort)
        for seed in range(runs):
            for claim, outcome in claims(make, seed).items():
                found[claim].append(outcome)
        verdicts[name] = np.concatenate(found["errors"])
        covers = [coverage(found[claim]) for claim in ("overall", "how_many", "overall_by", "pass_at")]
        lists = [precision(found[side]) for side in ("above", "below")]
        rows.append(
            [
                name,
                str(runs),
                f"{np.mean(found['width']):.2g}",
                *covers,
                *lists,
                errors(*verdicts[name].sum(axis=0) / runs),
            ]
        )
    headings = (
        "",
        "runs",
        "width",
        "overall",
        "how_many",
        "overall_by",
        "pass@5",
        "above",
        "below",
        "expected / made",
    )
    print(text_table(headings, rows), end="\n\n", flush=True)
    return verdicts


def on_logs(given):
    verdicts = chances(logs(given.folder), given)
    if given.plot:
        plot(verdicts, given.plot)


def plot(verdicts, path):
    figure = Figure(figsize=(11, 5.8), layout="constrained")
    for axes, (name, found) in zip(
        figure.subplots(2, 4, sharex=True, sharey=True).flat, verdicts.items(), strict=False
    ):
        bins = np.digitize(found[:, 0], BINS)
        count, expected, made = (np.bincount(bins, weights) for weights in (None, *found.T))
        count, expected, made = (each[expected >= FEWEST_WRONG] for each in (count, expected, made))
        axes.errorbar(expected / count, made / count, np.sqrt(made) / count, marker="o", color=COLOURS[0])
        axes.plot([1e-4, 1], [1e-4, 1], color="0.6", linewidth=0.8, zorder=0)
        axes.set(title=name, xscale="log", yscale="log", xlim=(1e-4, 1.2), ylim=(1e-4, 1.2))
    figure.supxlabel("stated chance of a wrong verdict, 1 − p_correct")
    figure.supylabel("share that were wrong")
    figure.savefig(path, dpi=100)


def find(given):
    cases = [("even rates", EVEN), *((f"40% at {middle}", three_heaps(middle)) for middle in (0.4, 0.45))]
    rows = []
    for name, means in (case for case in cases if is_wanted(case[0], given)):
        settings = {"threshold": 0.5, "find": 20, "precision": PRECISION, "budget": 5000}
        results = [
            run_study(Coins(means), seed, 4, **settings) for seed in range(math.ceil(30 * given.effort))
        ]
        lists = [(len(chosen := each.select()), np.sum(means[chosen] >= 0.5)) for each in results]
        rows.append(
            [name, str(len(results)), f"{np.mean([each.spent for each in results]):.0f}", precision(lists)]
        )
    print(text_table(("find=20, line 0.5", "runs", "values", "right"), rows), end="\n\n", flush=True)


def top(given):
    """Items that tie with the last one wanted share the places that are left."""
    cases = [
        ("flaky_tests", 300, 20),
        ("bird_votes", 20, 10),
        ("caption_ratings", 50, 20),
        ("voice_scores", 10, 30),
    ]
    rows = []
    for name, count, per_item in (case for case in cases if is_wanted(case[0], given)):
        draws, found = Draws(BY_NAME[name].log(given.folder)), []
        last, budget = np.sort(draws.means)[-count], per_item * len(draws)
        is_in = (draws.means > last) + (draws.means == last) * (count - np.sum(draws.means > last)) / np.sum(
            draws.means == last
        )
        for seed in range(runs := math.ceil(given.effort * min(300_000 / budget, 20))):
            result = run_study(draws, seed, budget // 20, top=count, scale=BY_NAME[name].scale, budget=budget)
            chosen = result.select(PRECISION)
            found.append(
                (
                    len(chosen),
                    is_in[chosen].sum(),
                    result.expected_errors,
                    2 * (count - is_in[result.above].sum()),
                )
            )
        rows.append(
            [
                name,
                str(count),
                str(runs),
                precision(np.array(found)[:, :2]),
                errors(*np.mean(found, axis=0)[2:]),
            ]
        )
    print(text_table(("", "top", "runs", "select", "expected / made"), rows), end="\n\n", flush=True)


def is_wanted(name, given):
    return not given.case or any(word in name for word in given.case)


def main():
    parts = {
        "logs": on_logs,
        "models": lambda given: chances(made_up(), given),
        "find": find,
        "top": top,
        "compare": lambda given: print(text_table(*robustness.compare(given.folder, given.effort))),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--case", action="append", help="only the rows whose name has this text")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the number of runs")
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in given.part or parts:
        parts[part](given)


if __name__ == "__main__":
    main()
