"""A live study: the speed of a step, a result, storage and workers, and what a crash loses.

Usage: python benchmarks study step [ITEMS]        beside a NumPy loop, and among that many items
       python benchmarks study result [ITEMS]      `Study.result()` on each scale
       python benchmarks study storage [HISTORY]   on SQLite in TMPDIR, beside Optuna, which it needs
       python benchmarks study workers [CALLS]     beside a bare pool of threads
       python benchmarks study crashes [KILLS]     on SQLite, and on a PostgreSQL server of its own
"""

import asyncio
import random
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import cutline

RUNS = 5
WORKERS, SLEEP = 64, 0.05
uniform = random.Random(0).random


def spread(values, scale=1):
    values = np.multiply(values, scale)
    return f"{values.mean():.3g} ± {values.std(ddof=1) / len(values) ** 0.5:.1g}"


def seconds(work, times=1, clock=time.thread_time):
    start = clock()
    for _ in range(times):
        work()
    return (clock() - start) / times


def new_study(items, budget, **settings):
    """A study, and a function that asks for some tickets and tells them."""
    means = np.random.default_rng(0).uniform(0.2, 0.8, items).tolist()
    study = cutline.Study(range(items), threshold=0.5, budget=budget, **settings)

    def ask_and_tell(size=1):
        if size > 1:
            study.tell_many((ticket, uniform() < means[ticket.item]) for ticket in study.ask(size))
        else:
            (ticket,) = study.ask()
            study.tell(ticket, uniform() < means[ticket.item])

    return study, ask_and_tell


def step(many=1_000_000, items=10_000, steps=50_000):
    def by_numpy():
        item = np.argmin(1.35 * n * (total / n - 0.5) ** 2 + 0.5 * np.log(n))
        n[item] += 1
        total[item] += uniform() < 0.5

    def warm(count):
        study, ask_and_tell = new_study(count, count + RUNS * steps, policy="lsa")
        while study.spent < count:
            ask_and_tell(min(10_000, count))
        # The first step after a batch ranks all of that batch's items.
        ask_and_tell()
        return ask_and_tell

    n, total = np.ones(items), np.arange(items) % 2.0
    for policy in ("lsa", "auto"):
        runs = [
            (seconds(by_numpy, steps // 10), seconds(new_study(items, steps, policy=policy)[1], steps))
            for _ in range(RUNS)
        ]
        bare, ours = np.transpose(runs)
        print(f"{policy}, {items:,} items: {spread(ours, 1e6)} µs, {spread(bare / ours)} times NumPy's rate")
    few, lots = warm(100), warm(many)
    ratios = [seconds(lots, steps // 5) / seconds(few, steps // 5) for _ in range(RUNS)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"lsa, {many:,} items against 100: {spread(ratios)} times as long, in {peak:.2f} GB")


def result(many=20_000):
    """With about 15 values an item, most of them near the line, as a finished study has."""
    random = np.random.default_rng(0)
    draws = {
        "binary": lambda means: random.random(len(means)) < means,
        (0, 1): lambda means: random.beta(3 * means, 3 - 3 * means),
        "real": lambda means: random.normal(means, 0.3),
    }
    for scale, draw in draws.items():
        for items in (10, many):
            means = random.uniform(0.02, 0.98, items)
            owners = np.repeat(np.arange(items), 1 + random.poisson(2 / (0.04 + np.abs(means - 0.5))))
            study = cutline.Study(range(items), threshold=0.5, budget=1, scale=scale)
            study.import_results(zip(owners.tolist(), draw(means[owners]).tolist(), strict=True))
            study.result()
            print(f"{scale}, {items:,} items: {spread([seconds(study.result) for _ in range(RUNS)], 1e3)} ms")


def storage(history=200_000, items=1000):
    import optuna

    def by_optuna():
        trial = rival.ask()
        rival.tell(trial, trial.suggest_float("x", 0, 1))

    def against_optuna():
        return [wall(by_optuna, 20) / wall(ask_and_tell, 300) for _ in range(RUNS)]

    wall = partial(seconds, clock=time.perf_counter)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        rival = optuna.create_study(
            storage=f"sqlite:///{folder}/o.db", sampler=optuna.samplers.RandomSampler()
        )
        study, ask_and_tell = new_study(items, history + 10 * items, storage=Path(folder, "s.db"))
        ask_and_tell(items)
        print(f"A durable step: {spread(against_optuna())} times Optuna's rate")
        gains = [wall(ask_and_tell, 100) / wall(partial(ask_and_tell, items)) * items for _ in range(RUNS)]
        print(f"  in batches of {items:,}: {spread(gains)} times as fast a result")
        while study.spent < history:
            ask_and_tell(items)
        print(f"  after {history:,} results: {spread(against_optuna())} times Optuna's rate")
        study.close()


def workers(calls=6400):
    def slow(chance):
        time.sleep(SLEEP)
        return uniform() < chance

    async def slow_async(chance):
        return await asyncio.sleep(SLEEP, uniform() < chance)

    wall, items = partial(seconds, clock=time.perf_counter), {k: (k + 0.5) / 1000 for k in range(1000)}
    options = {"items": items, "threshold": 0.5, "budget": calls, "workers": WORKERS, "progress": False}
    # Imports are paid once in a process, and are no part of a rate.
    cutline.classify(lambda chance: uniform() < chance, **options | {"workers": 1})
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WORKERS) as pool:
        runs = {
            "threads": lambda: cutline.classify(slow, **options),
            "aclassify": lambda: asyncio.run(cutline.aclassify(slow_async, **options)),
            "on SQLite": lambda: cutline.classify(slow, storage=Path(folder, f"{uniform()}.db"), **options),
        }
        for name, run in runs.items():
            shares = [wall(lambda: list(pool.map(slow, [0.5] * calls))) / wall(run) for _ in range(3)]
            print(f"{name}: {spread(shares, 100)}% of a bare pool's rate")


def crashes(kills=200):
    """Every count but the acknowledged results must be 0."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import postgres_server
    from kills import kill_and_audit

    with tempfile.TemporaryDirectory() as folder, postgres_server.running() as server:
        for name, where in ("SQLite", f"{folder}/study.db"), ("PostgreSQL", server.new_database()):
            print(f"{name}, {kills} kills:", kill_and_audit(where, Path(folder, name), kills))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (step, result, storage, workers, crashes)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    with warnings.catch_warnings(action="ignore"):
        parts[sys.argv[1]](*map(int, sys.argv[2:]))
