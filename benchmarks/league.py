"""Every policy on the paper's six setups and the seven logs, as Markdown tables of wrong verdicts.

Usage: python benchmarks/league.py FOLDER [--seconds 0.7] [--part setups|logs] [--log NAME]...

Each cell gets about that many CPU seconds of runs, and `auto`, whose runs are slow, ten times as many. Run r
draws the same values under every policy.
"""

import argparse
import math
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sets import SETS

from cutline import CutlineError
from cutline.policies.catalogue import BY_NAME, parse_policy
from cutline.policies.choosing import is_chooser
from cutline.simulation.experiments import experiment_for
from cutline.simulation.outcome import with_error
from cutline.simulation.runs import run_block
from cutline.simulation.setups import SETUPS, THRESHOLD
from cutline.simulation.values import logged

FEWEST_RUNS = 8
# A policy that reads every item at each pull would take minutes a run on a large log.
MOST_ITEMS_READ = 1000


def sampled(experiment, log, run):
    """The same budget an item, on a sample of the log's items that is drawn afresh for each run."""
    chosen = np.sort(np.random.default_rng(run).permutation(len(log.items))[:MOST_ITEMS_READ])
    rows = np.isin(log.positions, chosen)
    source = logged(np.searchsorted(chosen, log.positions[rows]), log.values[rows], log.counts[rows])
    budget = experiment.budgets[0] * MOST_ITEMS_READ // len(log.items)
    return replace(experiment, source=source, budgets=(budget,))


def cell(experiment, log, seconds):
    """The mean errors, their standard error and a mark; or None if the policy refuses the problem."""
    on_sample = is_chooser(experiment.policy) and len(experiment.source.means) > MOST_ITEMS_READ

    def errors_of(runs):
        if not on_sample:
            return run_block(experiment, runs).errors[:, 0].tolist()
        scale = len(log.items) / MOST_ITEMS_READ
        return [run_block(sampled(experiment, log, r), range(r, r + 1)).errors[0, 0] * scale for r in runs]

    try:
        # The first run may compile.
        errors = errors_of(range(1))
    except CutlineError:
        return None
    start = time.process_time()
    while len(errors) < FEWEST_RUNS or time.process_time() - start < seconds:
        errors += errors_of(range(len(errors), len(errors) * 5 // 4 + 1))
    return np.mean(errors), np.std(errors, ddof=1) / math.sqrt(len(errors)), " †" * on_sample


def print_league(problems, seconds):
    columns = {
        name: {
            policy: cell(
                replace(experiment, policy=parse_policy(policy)),
                log,
                seconds * (10 if policy == "auto" else 1),
            )
            for policy in BY_NAME
        }
        for name, experiment, log in problems
    }

    def text(column, policy):
        if column[policy] is None:
            return "–"
        mean, error, mark = column[policy]
        is_best = mean == min(each[0] for each in column.values() if each)
        return f"**{with_error(mean, error)}**{mark}" if is_best else with_error(mean, error) + mark

    rows = [["policy", *columns], ["---"] * (len(columns) + 1)]
    rows += [[f"`{policy}`", *(text(column, policy) for column in columns.values())] for policy in BY_NAME]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), end="\n\n")
    for name, column in columns.items():
        mean, error, _ = column["auto"]
        better = [p for p, each in column.items() if each and mean - each[0] > 2 * math.hypot(error, each[1])]
        if better:
            print(f"On {name}, auto loses by over two standard errors to {', '.join(better)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=0.7)
    parser.add_argument("--part", choices=("setups", "logs"))
    parser.add_argument("--log", action="append", choices=[dataset.name for dataset in SETS])
    arguments = parser.parse_args()
    if arguments.part != "logs":
        setups = (
            (
                f"Setup {number}",
                experiment_for(means, threshold=THRESHOLD, budgets=[budget], policy="auto"),
                None,
            )
            for number, (means, budget) in SETUPS.items()
        )
        print_league(setups, arguments.seconds)
    if arguments.part != "setups":
        chosen = (dataset for dataset in SETS if not arguments.log or dataset.name in arguments.log)
        logs = ((dataset, dataset.log(arguments.folder)) for dataset in chosen)
        print_league(
            ((each.name, each.experiment(log, "auto"), log) for each, log in logs), arguments.seconds
        )


if __name__ == "__main__":
    main()
