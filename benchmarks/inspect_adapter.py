"""The Inspect adapter against fixed epochs, with a mock model that passes at the rates of llm_passes.csv.

Usage: python benchmarks inspect_adapter DATA [--runs 4] [--samples 200]
"""

import argparse
import csv
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import anyio
import inspect_ai
import numpy as np
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes

from cutline.integrations.inspect_ai import AdaptiveEpochs

THRESHOLD = 0.75
PER_SAMPLE, EPOCHS = 4, 40
SLOWEST_CALL = 0.05


def pass_rates(folder):
    values = defaultdict(list)
    with (folder / "llm_passes.csv").open() as file:
        for row in csv.DictReader(file):
            values[row["item"]].append(int(row["value"]))
    return {name: sum(passes) / len(passes) for name, passes in values.items()}


def dealt(rates, samples, seed):
    """Successive runs take different samples, until all have been used."""
    names = random.Random(0).sample(list(rates), len(rates))
    return {name: rates[name] for name in np.roll(names, -seed * samples)[:samples].tolist()}


def errors(rates, above):
    return len({name for name, rate in rates.items() if rate >= THRESHOLD} ^ set(above))


def with_the_adapter(rates, seed, concurrency):
    draws, delays = {name: random.Random(f"{seed} {name}") for name in rates}, random.Random(seed)
    budget, calls = PER_SAMPLE * len(rates), []

    async def answer(messages, *_):
        name = messages[0].text
        calls.append(name)
        await anyio.sleep(delays.uniform(0, SLOWEST_CALL))
        output = ModelOutput.from_content("mockllm", "yes" if draws[name].random() < rates[name] else "no")
        output.usage = ModelUsage()  # Or the mock fetches a tokenizer.
        return output

    adaptive = AdaptiveEpochs(threshold=THRESHOLD, budget=budget)
    samples = [Sample(name, id=name, target="yes") for name in rates]
    with tempfile.TemporaryDirectory() as folder:
        (log,) = inspect_ai.eval(
            inspect_ai.Task(samples, scorer=includes(), epochs=EPOCHS, early_stopping=adaptive),
            model=get_model("mockllm/model", custom_outputs=answer, memoize=False),
            max_connections=concurrency,
            log_dir=folder,
            log_realtime=False,
            display="none",
        )
    assert (log.status, len(calls)) == ("success", budget), log.error
    return errors(rates, adaptive.result().above)


def with_fixed_epochs(rates, seed):
    """On the same draws. Fixed epochs choose nothing, so Inspect's scheduling can't change them."""
    above = []
    for name, rate in rates.items():
        draws = random.Random(f"{seed} {name}")
        if sum(draws.random() < rate for _ in range(PER_SAMPLE)) >= THRESHOLD * PER_SAMPLE:
            above.append(name)
    return errors(rates, above)


def spread(values):
    return f"{np.mean(values):.3g} ± {np.std(values, ddof=1) / len(values) ** 0.5:.2g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds llm_passes.csv")
    parser.add_argument("--runs", type=int, default=4, help="how many evals; 2 or more")
    parser.add_argument("--at-once", type=int, help="calls at once, in place of Inspect's default")
    parser.add_argument("--samples", type=int, default=200, help="how many of the 800 go in each eval")
    given = parser.parse_args()
    rates, seeds, start = pass_rates(given.data), range(given.runs), time.perf_counter()
    sets = [dealt(rates, given.samples, seed) for seed in seeds]
    fixed = np.array(list(map(with_fixed_epochs, sets, seeds)))

    print(
        f"{len(sets[0])} samples, threshold {THRESHOLD}, {PER_SAMPLE} calls each on average, up to {EPOCHS}."
    )
    print(f"Wrong verdicts, mean ± standard error of {given.runs} evals:")
    print(f"  fixed epochs: {spread(fixed)}")
    adaptive = np.array(list(map(with_the_adapter, sets, seeds, [given.at_once] * given.runs)))
    print(f"  the adapter: {spread(adaptive)}, which is {spread(fixed - adaptive)} fewer")
    print(f"Took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
