"""How well `cutline plan` foretells the errors at a set's budget, from a pilot of equal repeats.

Usage: python benchmarks/plan.py FOLDER [--share 0.5] [--pilots 5]
"""

import argparse
import math
import warnings
from pathlib import Path

import numpy as np
from sets import SETS

from cutline.files import Log
from cutline.planning.plan import plan
from cutline.planning.plan.populations import Piloted
from cutline.randomness import item_keys
from cutline.results.display.text import text_table
from cutline.simulation.experiments import run_experiment
from cutline.simulation.values import first_values

POLICIES = ("auto", "uniform")


def pilot_of(log, source, repeats, number):
    # A seed of its own, so that a pilot shares no values with the runs that it is judged against.
    values = first_values(source, item_keys(1, range(number, number + 1), len(log.items))[0], repeats)
    positions = np.repeat(np.arange(len(log.items)), repeats)
    return Log(log.items, positions, values.ravel(), np.ones(values.size, np.int64))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=0.5, help="of the budget that the pilot spends")
    parser.add_argument("--pilots", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for dataset in SETS:
        log = dataset.log(arguments.folder)
        budget, question, source = (
            dataset.budget(log),
            dataset.question,
            dataset.experiment(log, "auto").source,
        )
        repeats, runs = (
            math.ceil(dataset.per_item * arguments.share),
            max(600 // dataset.reference.singly, 5),
        )
        plans = [
            plan(
                Piloted.fit(pilot_of(log, source, repeats, number), question),
                question,
                POLICIES,
                count=len(log.items),
                budgets=[budget],
                runs=min(int(runs), 40),
                seed=number,
                workers=2,
            )
            for number in range(arguments.pilots)
        ]
        row = [dataset.name, f"{len(log.items):,}"]
        for k, policy in enumerate(POLICIES):
            actual = run_experiment(dataset.experiment(log, policy), int(runs), workers=2).errors.mean()
            misses = np.array([made.forecasts[k].at(budget)[0] for made in plans]) / actual - 1
            row += [f"{actual:.1f}", f"{misses.mean():+.0%} ({misses.min():+.0%} to {misses.max():+.0%})"]
        rows.append([*row, "yes" if plans[0].warnings else "no"])
    print("The forecast's miss: its mean and range over the pilots. Target: 30% at most, from 800 items up.")
    print(text_table(("set", "items", "auto", "miss", "uniform", "miss", "warned"), rows))


if __name__ == "__main__":
    main()
