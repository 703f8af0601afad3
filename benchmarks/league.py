"""How well the policies do, and how well that agrees with the paper and with forecasts.

Usage: python benchmarks league FOLDER [--part NAME]... [--seconds 0.7] [--log NAME]...

  setups   every policy's wrong verdicts on the paper's six setups, as a Markdown table
  logs     the same on the seven logs
  paper    the time of `cutline paper`, and its numbers beside the paper's and a separate simulation's
  plan     how far `cutline plan` misses the errors at a log's budget, from a pilot of half that budget

A cell of the tables gets about --seconds of CPU, and `auto`'s ten times as much. Run r draws the same values
under every policy.
"""

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from sets import SETS

from cutline import CutlineError
from cutline.files import Log
from cutline.paper.t_tests import NOISE_LIMIT, PUBLISHED_RUNS
from cutline.planning.plan import plan
from cutline.planning.plan.populations import Piloted
from cutline.policies.catalogue import BY_NAME, parse_policy
from cutline.policies.choosing import is_chooser
from cutline.randomness import item_keys
from cutline.simulation.experiments import experiment_for, run_experiment
from cutline.simulation.outcome import with_error
from cutline.simulation.runs import run_block
from cutline.simulation.setups import SETUPS, THRESHOLD
from cutline.simulation.values import first_values, logged
from cutline.wording import text_table

FEWEST_RUNS = 8
# A policy that reads every item at each pull would take minutes a run on a large log.
MOST_ITEMS_READ = 1000
# Mean errors at the full budget, from a separate implementation. They are text so as to keep their precision.
REFERENCE_POLICIES = ("LSA", "APT(0)", "APT(.05)", "UCBE(-1)", "UCBE(4)", "Opt-KG(1,1)", "Uniform")
REFERENCE_ERRORS = {
    "1": (".028", ".09", ".027", "1.03", ".26", ".036", ".32"),
    "2": (".25", "1.5", ".45", "8.3", ".67", ".38", ".86"),
    "3": (".22", "1.07", ".44", "4.1", ".53", ".32", ".81"),
}
REFERENCE_SE = {"1": 0.002, "2": 0.02, "3": 0.02}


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


def setups(arguments):
    problems = (
        (f"Setup {number}", experiment_for(means, threshold=THRESHOLD, budgets=[budget], policy="auto"), None)
        for number, (means, budget) in SETUPS.items()
    )
    print_league(problems, arguments.seconds)


def chosen_logs(arguments):
    chosen = (dataset for dataset in SETS if not arguments.log or dataset.name in arguments.log)
    return ((dataset, dataset.log(arguments.folder)) for dataset in chosen)


def logs(arguments):
    problems = ((each.name, each.experiment(log, "auto"), log) for each, log in chosen_logs(arguments))
    print_league(problems, arguments.seconds)


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def against_reference(folder: Path) -> list[float]:
    """Print our mean errors beside the reference's, and return their distances in standard errors."""
    at_full_budget = {(row["setup"], row["policy"]): row for row in read(folder / "curves.csv")}
    rows, distances = [], []
    for setup, references in REFERENCE_ERRORS.items():
        for policy, reference in zip(REFERENCE_POLICIES, references, strict=True):
            row = at_full_budget[setup, policy]
            errors, se = float(row["aggregate_regret"]), float(row["aggregate_regret_se"])
            rounding_sd = 10.0 ** -len(reference.partition(".")[2]) / math.sqrt(12)
            distances.append((errors - float(reference)) / math.hypot(se, REFERENCE_SE[setup], rounding_sd))
            rows.append((setup, policy, f"{errors:.3f} ± {se:.3f}", reference, f"{distances[-1]:z.1f}"))
    print(text_table(("setup", "policy", "mean errors", "reference", "z"), rows, left=2), end="\n\n")
    return distances


def agreement(distances: list[float]) -> str:
    sizes = [abs(z) for z in distances]
    return f"{sum(size <= NOISE_LIMIT for size in sizes)} of {len(sizes)} (largest |z| {max(sizes):.1f})"


def paper(arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cutline", "paper", "-o", folder, "--workers", "2", "--runs"]
        subprocess.run([*command, "2"], check=True, capture_output=True)  # It may compile.
        started, cpu = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([*command, str(PUBLISHED_RUNS)], check=True)
        print(
            f"{time.perf_counter() - started:.0f} s on two workers, {sum(os.times()[2:4]) - cpu:.0f} of CPU."
        )
        means = agreement(against_reference(Path(folder)))
        cells = agreement([float(row["z"]) for row in read(Path(folder, "table1.csv"))])
    print(f"Within {NOISE_LIMIT:g} standard errors: cells of Table 1, {cells}; mean errors, {means}.")


def pilot_of(log, source, repeats, number):
    # A seed of its own, so that a pilot shares no values with the runs that it is judged against.
    values = first_values(source, item_keys(1, range(number, number + 1), len(log.items))[0], repeats)
    positions = np.repeat(np.arange(len(log.items)), repeats)
    return Log(log.items, positions, values.ravel(), np.ones(values.size, np.int64))


def forecasts(arguments):
    warnings.simplefilter("ignore")
    rows, policies = [], ("auto", "uniform")
    for dataset, log in chosen_logs(arguments):
        budget, question, source = (
            dataset.budget(log),
            dataset.question,
            dataset.experiment(log, "auto").source,
        )
        repeats, runs = math.ceil(dataset.per_item / 2), int(max(600 // dataset.reference.singly, 5))
        options = {"count": len(log.items), "budgets": [budget], "runs": min(runs, 40)}
        plans = [
            plan(
                Piloted.fit(pilot_of(log, source, repeats, k), question),
                question,
                policies,
                seed=k,
                **options,
            )
            for k in range(arguments.pilots)
        ]
        row = [dataset.name, f"{len(log.items):,}"]
        for k, policy in enumerate(policies):
            actual = run_experiment(dataset.experiment(log, policy), runs).errors.mean()
            misses = np.array([made.forecasts[k].at(budget)[0] for made in plans]) / actual - 1
            row += [f"{actual:.1f}", f"{misses.mean():+.0%} ({misses.min():+.0%} to {misses.max():+.0%})"]
        rows.append([*row, "yes" if plans[0].warnings else "no"])
    print("The forecast's miss: its mean and range over the pilots.")
    print(text_table(("set", "items", "auto", "miss", "uniform", "miss", "warned"), rows))


def main():
    parts = {"setups": setups, "logs": logs, "paper": paper, "plan": forecasts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", action="append", choices=parts)
    parser.add_argument("--seconds", type=float, default=0.7)
    parser.add_argument("--pilots", type=int, default=3)
    parser.add_argument("--log", action="append", choices=[dataset.name for dataset in SETS])
    arguments = parser.parse_args()
    for name in arguments.part or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
