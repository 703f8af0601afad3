"""How long `Study.result()` takes, and what `until="settled"` adds to a step, on each scale.

python benchmarks/result.py [--items 100000]
"""

import argparse
import statistics
import time

import numpy as np

import cutline

SCALES = {"binary": "binary", "range": (0, 1), "real": "real"}


def draw(scale, random, means):
    """Off the binary scale the values are continuous, so no two items share any work."""
    if scale == "binary":
        return (random.random(np.shape(means)) < means) * 1.0
    return random.normal(means, 0.3) if scale == "real" else random.beta(3 * means, 3 - 3 * means)


def measured_study(scale, items):
    """About 15 values an item, most of them near the line, as a finished study has."""
    random = np.random.default_rng(0)
    means = random.uniform(0.02, 0.98, items)
    counts = 1 + random.poisson(2 / (0.04 + np.abs(means - 0.5)))
    study = cutline.Study(range(items), threshold=0.5, budget=1, scale=SCALES[scale])
    owners = np.repeat(np.arange(items), counts)
    study.import_results(zip(owners.tolist(), draw(scale, random, means[owners]).tolist(), strict=True))
    return study


def cpu_seconds(work, repeats):
    """Of this thread, which is the wall time on an idle machine: BLAS's threads spin while they wait."""
    times = []
    for _ in range(repeats):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return statistics.median(times)


def seconds_a_step(scale, until):
    random = np.random.default_rng(0)
    means = random.uniform(0.1, 0.9, 100)
    study = cutline.Study(
        range(100), threshold=0.5, budget=20_000, scale=SCALES[scale], policy="lsa", until=until
    )

    def run():
        while tickets := study.ask():
            study.tell(tickets[0], draw(scale, random, means[tickets[0].item]))

    return cpu_seconds(run, 1) / study.spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    items = parser.parse_args().items
    print("Median CPU time. Targets: a few ms at K = 10; about 1 s at most at K = 100,000.")
    print(f"{'scale':8}{'K = 10':>10}{f'K = {items:,}':>16}   a step until settled / a plain step")
    for scale in SCALES:
        small = cpu_seconds(measured_study(scale, 10).result, 101)
        large = cpu_seconds(measured_study(scale, items).result, 3)
        plain, settled = (seconds_a_step(scale, until) for until in ("budget", "settled"))
        print(
            f"{scale:8}{small * 1e3:7.1f} ms{large:14.2f} s   "
            f"{settled * 1e6:.0f} µs / {plain * 1e6:.0f} µs = {settled / plain:.1f}"
        )


if __name__ == "__main__":
    main()
