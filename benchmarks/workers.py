"""How close do parallel runs come to the ideal rate, and what does a serial run add to a study's step?"""

import argparse
import asyncio
import random
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cutline

WORKERS, SLEEP = 64, 0.05
ITEMS = {k: (k + 0.5) / 1000 for k in range(1000)}
generator = random.Random(0)


def flip(chance):
    return generator.random() < chance


def slow(chance):
    time.sleep(SLEEP)
    return flip(chance)


def uneven(chance):
    """As long on average, but one call in twenty takes ten times as long as the others."""
    time.sleep(SLEEP / 1.45 * (10 if flip(0.05) else 1))
    return flip(chance)


async def slow_async(chance):
    await asyncio.sleep(SLEEP)
    return flip(chance)


def parallel(budget):
    options = {"threshold": 0.5, "budget": budget, "workers": WORKERS, "progress": False}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WORKERS) as pool:
        runs = {
            "workers=64": lambda: cutline.classify(slow, ITEMS, **options),
            "executor": lambda: cutline.classify(slow, ITEMS, executor=pool, **options),
            "aclassify": lambda: asyncio.run(cutline.aclassify(slow_async, ITEMS, **options)),
            "on SQLite": lambda: cutline.classify(slow, ITEMS, storage=Path(folder, "a.db"), **options),
            "uneven calls": lambda: cutline.classify(uneven, ITEMS, **options),
        }
        ideal = WORKERS / SLEEP
        print(f"{budget:,} calls of {SLEEP * 1000:.0f} ms on {WORKERS} workers; ideal {ideal:,.0f} a second")

        def timed(name, calls_made):
            start = time.perf_counter()
            rate = calls_made() / (time.perf_counter() - start)
            print(f"  {name:13} {rate:6,.0f} a second  {rate / ideal:4.0%} of ideal")

        timed("a bare pool", lambda: len(list(pool.map(slow, [0.5] * budget))))
        for name, run in runs.items():
            timed(name, lambda run=run: run().spent)


def serial(budget):
    options = {"threshold": 0.5, "budget": budget, "policy": "lsa"}

    def by_hand():
        study = cutline.Study(list(ITEMS), **options)
        while tickets := study.ask():
            study.tell(tickets[0], flip(ITEMS[tickets[0].item]))
        study.result()

    def step(run):
        start = time.thread_time()
        run()
        return (time.thread_time() - start) / budget * 1e6

    pairs = [
        (step(by_hand), step(lambda: cutline.classify(flip, ITEMS, progress=False, **options)))
        for _ in range(5)
    ]
    bare, whole = map(min, zip(*pairs, strict=True))
    print("A serial step under LSA, in CPU time, best of 5")
    print(f"  ask and tell {bare:.1f} µs, classify {whole:.1f} µs: {whole / bare:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=12_800, help="calls in each parallel run")
    budget = parser.parse_args().budget
    with warnings.catch_warnings(action="ignore"):
        # Imports are paid once in a process, and are no part of a rate.
        cutline.classify(flip, ITEMS, threshold=0.5, budget=2000, progress=False)
    parallel(budget)
    serial(4 * budget)
