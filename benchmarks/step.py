"""What one ask and tell costs in memory, beside a bare NumPy loop, and how that grows with the items."""

import random
import resource
import subprocess
import sys
import time

import numpy as np

import cutline

STEPS = 200_000
SMALL_STUDY = """
import random, time
start = time.perf_counter()
import cutline
study = cutline.Study(range(20), threshold=0.5, budget=200)
while tickets := study.ask():
    study.tell(tickets[0], random.random() < 0.5)
    first = time.perf_counter() if study.spent == 1 else first
study.result()
print(first - start, time.perf_counter() - start)
"""


def chances(items):
    return np.random.default_rng(0).uniform(0.2, 0.8, items).tolist()


def study_step(items, policy, steps, *, measured):
    """Seconds a step. If `measured`, the clock starts once every item has a value."""
    means, flip = chances(items), random.Random(0).random
    study = cutline.Study(range(items), threshold=0.5, budget=steps + items * measured, policy=policy)
    while measured and study.spent < items:
        tickets = study.ask(min(10_000, items - study.spent))
        study.tell_many((ticket, flip() < means[ticket.item]) for ticket in tickets)
    start = time.thread_time()
    while tickets := study.ask():
        study.tell(tickets[0], flip() < means[tickets[0].item])
    return (time.thread_time() - start) / steps


def numpy_step(items, steps=10_000):
    means, flip = chances(items), random.Random(0).random
    n, total = np.ones(items), np.array([flip() < mean for mean in means], float)
    start = time.thread_time()
    for _ in range(steps):
        item = np.argmin(1.35 * n * (total / n - 0.5) ** 2 + 0.5 * np.log(n))
        n[item] += 1
        total[item] += flip() < means[item]
    return (time.thread_time() - start) / steps


def main():
    bare, lsa, auto = np.min(
        [
            (numpy_step(10_000), *(study_step(10_000, p, STEPS, measured=False) for p in ("lsa", "auto")))
            for _ in range(3)
        ],
        axis=0,
    )
    print(f"K = 10,000, best of 3: NumPy {bare * 1e6:.1f} µs a step")
    print(f"  lsa  {lsa * 1e6:.1f} µs: {bare / lsa:.1f} times as fast")
    print(f"  auto {auto * 1e6:.1f} µs, with its fits: {bare / auto:.1f} times as fast")
    few, many = (study_step(items, "lsa", STEPS, measured=True) for items in (100, 1_000_000))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"K = 100: {few * 1e6:.1f} µs. K = 1,000,000: {many * 1e6:.1f} µs.")
    print(f"  {many / few:.1f} times as slow, in {peak:.2f} GB")
    first, whole = map(float, subprocess.check_output([sys.executable, "-c", SMALL_STUDY]).split())
    print(f"A new process, 20 items under auto: first result at {first:.2f} s, all 200 at {whole:.2f} s")


if __name__ == "__main__":
    main()
