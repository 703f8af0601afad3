"""Durable steps on SQLite: beside Optuna's, in batches, and as the history grows. Needs optuna.

Usage: python benchmarks/storage.py [--history 1000000] [--folder FOLDER]
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import optuna

import cutline

ITEMS, BATCH = 1000, 1000
flip = random.Random(0).random


def seconds(work, times):
    start = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - start) / times


def step(study, size=1):
    study.tell_many((ticket, flip() < (ticket.item + 0.5) / ITEMS) for ticket in study.ask(size))


def optuna_step(path):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(storage=f"sqlite:///{path}", sampler=optuna.samplers.RandomSampler(0))

    def one():
        trial = study.ask()
        study.tell(trial, trial.suggest_float("x", 0, 1))

    return seconds(one, 200)


def reopening(path):
    def one():
        with cutline.Study.open(path) as study:
            step(study)

    return statistics.median(seconds(one, 1) for _ in range(9))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, default=1_000_000)
    parser.add_argument("--folder", help="on the disk to measure; a RAM disk would make syncing free")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        rival = optuna_step(Path(folder, "optuna.db"))
        print(f"Optuna: {1 / rival:,.0f} steps a second")
        for policy in ("lsa", "auto"):
            path = Path(folder, f"{policy}.db")
            study = cutline.Study(
                range(ITEMS), threshold=0.5, budget=given.history + 10_000, policy=policy, storage=path
            )
            step(study, ITEMS)
            single = seconds(lambda study=study: step(study), 3000)
            opening = reopening(path)
            batched = seconds(lambda study=study: step(study, BATCH), 20) / BATCH
            while study.spent < given.history:
                step(study, BATCH)
            late = seconds(lambda study=study: step(study), 3000)
            print(f"{policy}: {1 / single:,.0f} a second, {rival / single:.0f} times Optuna")
            print(f"  in batches of {BATCH:,}: {1 / batched:,.0f}, {single / batched:.0f} times")
            print(f"  after {given.history:,} results a step takes {late / single:.2f} times as long")
            print(f"  reopening and a step: {opening * 1e3:.0f} ms, and then {reopening(path) * 1e3:.0f} ms")
            study.close()


if __name__ == "__main__":
    main()
