"""Do `expected_errors` and `p_correct` match what happens? Live studies on the seven logs, in 50 batches.

Usage: python benchmarks/calibration.py FOLDER [--plot FILE]
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from cutline.results.display.curves import COLOURS
from matplotlib.figure import Figure
from sets import SETS

import cutline
from cutline.simulation.outcome import with_error
from cutline.wording import text_table

POLICIES = ("auto", "lsa", "uniform")
BATCHES = 50
# Of the chance that a verdict is wrong. A bin is drawn if it should hold this many wrong verdicts.
BINS, FEWEST_WRONG = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 1]), 10


def verdicts(dataset, log, policy, seed):
    """For each item, the stated chance that its verdict is wrong, and whether it is."""
    order, random = np.argsort(log.positions, kind="stable"), np.random.default_rng(seed)
    values, ends = log.values[order], np.cumsum(log.counts[order])
    sizes = np.bincount(log.positions, log.counts).astype(np.int64)
    starts, budget = np.cumsum(sizes) - sizes, dataset.budget(log)
    study = cutline.Study(
        range(len(sizes)), threshold=dataset.threshold, scale=dataset.scale, budget=budget, policy=policy
    )
    while tickets := study.ask(budget // BATCHES):
        items = np.array([ticket.item for ticket in tickets])
        drawn = values[np.searchsorted(ends, starts[items] + random.integers(sizes[items]), "right")]
        study.tell_many(zip(tickets, drawn.tolist(), strict=True))
    truth = np.bincount(log.positions, log.values * log.counts) / sizes >= dataset.threshold - 1e-12
    return np.array([(1 - v.p_correct, (v.side == "above") != truth[v.item]) for v in study.result()])


def draw(axes, stated, wrong, **style):
    bins = np.digitize(stated, BINS)
    count, expected, actual = (np.bincount(bins, weights) for weights in (None, stated, wrong))
    shown = expected >= FEWEST_WRONG
    count, expected, actual = count[shown], expected[shown], actual[shown]
    axes.errorbar(expected / count, actual / count, np.sqrt(actual) / count, markersize=4, **style)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path, default="calibration.png")
    given, rows = parser.parse_args(), []
    figure = Figure(figsize=(11, 5.8), layout="constrained")
    panels = figure.subplots(2, 4, sharex=True, sharey=True).ravel()
    with ProcessPoolExecutor(2) as pool:
        for dataset, axes in zip(SETS, panels, strict=False):
            log = dataset.log(given.folder)
            runs = min(max(math.ceil(1_500_000 / dataset.budget(log)), 4), 40)
            rows.append([dataset.name, f"{len(log.items):,}", str(runs)])
            for policy, colour, marker in zip(POLICIES, COLOURS, "os^", strict=False):
                jobs = [pool.submit(verdicts, dataset, log, policy, seed) for seed in range(runs)]
                found = np.array([job.result() for job in jobs])
                expected, actual = found.sum(axis=1).T
                ratio = expected.mean() / actual.mean()
                se = np.std(expected - ratio * actual, ddof=1) / math.sqrt(runs) / actual.mean()
                rows[-1].append(with_error(ratio, se))
                draw(axes, *found.reshape(-1, 2).T, color=colour, marker=marker, label=policy)
            axes.plot([1e-4, 1], [1e-4, 1], color="0.6", linewidth=0.8, zorder=0)
            axes.set(title=dataset.name, xscale="log", yscale="log", xlim=(1e-4, 1.2), ylim=(1e-4, 1.2))
    panels[-1].axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.supxlabel("stated chance of a wrong verdict, 1 − p_correct")
    figure.supylabel("share that were wrong")
    figure.savefig(given.plot, dpi=100)
    print("Expected over actual wrong verdicts. Target: 0.75 to 1.25, from 800 items up.")
    print(text_table(("set", "items", "runs", *POLICIES), rows))


if __name__ == "__main__":
    main()
