"""Do the claims hold where the model doesn't? Real values that aren't normal, jumps, `compare` and the gate.

Usage: python benchmarks robustness DATA [--part real|jumps|compare] [--effort 1]
"""

import argparse
import csv
import itertools
import tempfile
import warnings
from pathlib import Path

import numpy as np

import cutline
from cutline.results.gate import Gate, outcome_of
from cutline.wording import text_table

MEANS = np.linspace(0.6, 1.6, 100)
SHAPES = {
    "normal": lambda random, means: random.normal(means, 0.3),
    "normal, spread grows": lambda random, means: random.normal(means, 0.3 * means),
    "3% stalls": lambda random, means: (
        means * (random.normal(0.7, 0.05, len(means)) + 10 * (random.random(len(means)) < 0.03))
    ),
    "lognormal, σ = 1.5": lambda random, means: means * random.lognormal(-1.125, 1.5, len(means)),
    "exponential": lambda random, means: random.exponential(means),
    "Poisson counts": lambda random, means: random.poisson(means),
    "Student's t, 2.5": lambda random, means: means + 0.2 * random.standard_t(2.5, len(means)),
}


def studied(draw, means, seed, batches=20, **settings):
    random, study = np.random.default_rng(seed), cutline.Study(range(len(means)), seed=seed, **settings)
    while tickets := study.ask(settings["budget"] // batches):
        values = draw(random, means[[ticket.item for ticket in tickets]])
        study.tell_many(zip(tickets, values.tolist(), strict=True))
    return study.result()


def coins(random, rates):
    return random.random(len(rates)) < rates


def real(_, effort):
    """100 means from 0.6 to 1.6 and a line of 1: guesses at a budget of 3,000, and proof at 20,000."""
    rows, question = [], {"threshold": 1, "scale": "real"}
    for name, draw in SHAPES.items():
        guessed = [
            studied(draw, MEANS, seed, 10, budget=3000, **question) for seed in range(round(40 * effort))
        ]
        proved = [
            studied(draw, MEANS, seed, 10, budget=20_000, until="settled", **question)
            for seed in range(max(round(4 * effort), 1))
        ]
        verdicts = [verdict for result in guessed + proved for verdict in result]
        settled = [verdict for verdict in verdicts if verdict.settled]
        errors = sum(map(is_wrong, itertools.chain(*guessed)))
        rows.append(
            [
                name,
                f"{np.mean([each.low <= MEANS[each.item] <= each.high for each in verdicts]):.1%}",
                f"{np.mean([len(result.settled) for result in proved]):.0f}",
                f"{sum(map(is_wrong, settled))} of {len(settled)}",
                f"{sum(result.expected_errors for result in guessed) / errors:.2f}",
                f"{np.mean([each.overall.low <= MEANS.mean() <= each.overall.high for each in guessed]):.0%}",
            ]
        )
    return (
        "values",
        "intervals cover",
        "settled",
        "settled wrongly",
        "expected/actual errors",
        "overall covers",
    ), rows


def is_wrong(verdict):
    return (verdict.side == "above") != (MEANS[verdict.item] >= 1)


def halts_after(rates, threshold, policy, seed, factor):
    """How many calls after the rates were multiplied by `factor` the run halted; None if it didn't."""
    random, calls, budget = np.random.default_rng(seed), itertools.count(), 8 * len(rates) + 400

    def measure(item):
        return random.random() < rates[item] * (factor if next(calls) >= budget // 2 else 1)

    try:
        cutline.classify(
            measure, range(len(rates)), threshold=threshold, budget=budget, policy=policy, seed=seed
        )
    except cutline.Halted:
        return next(calls) - budget // 2
    return None


def jumps(folder, effort):
    random = np.random.default_rng(0)
    populations = {
        "code_passes": (passes(folder)["codellama-34b"][:400], 0.8),
        "spread evenly": (random.random(200), 0.8),
        "all at 0.3": (np.full(400, 0.3), 0.8),
        "half at 0.3, half at 1": (np.repeat([0.3, 1.0], 100), 0.8),
        "rare failures": (np.repeat([0.999, 0.95], [390, 10]), 0.98),
        "five items": (np.array([0.5, 0.75, 0.82, 0.9, 0.95]), 0.8),
    }
    rows = []
    for name, population in populations.items():
        steady = [
            halts_after(*population, policy, seed, 1) is not None
            for policy, runs in (("auto", 15), ("lsa", 45))
            for seed in range(round(runs * effort))
        ]
        broken = [halts_after(*population, "auto", seed, 0) for seed in range(max(round(5 * effort), 1))]
        delays = [delay for delay in broken if delay is not None]
        rows.append(
            [
                name,
                f"{sum(steady)} of {len(steady)}",
                f"{len(delays)} of {len(broken)}",
                f"{np.median(delays):.0f}",
            ]
        )
    return ("rates", "steady runs halted", "broken runs halted", "median calls to halt"), rows


def passes(folder):
    with (folder / "code_passes.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([float(row[name]) for row in rows]) / 10 for name in list(rows[0])[2:]}


def compare(folder, effort):
    """Two studies of 800 tasks, each with a line of 0.8 and a budget of 4,000. The gate allows 20."""
    models, rows, olds = passes(folder), [], {}
    base = models["codellama-34b"]
    broken = base.copy()
    broken[np.flatnonzero(base >= 0.9)[::7]] = 0.2
    cases = {
        "unchanged": base,
        "all times 0.85": 0.85 * base,
        "all times 0.7": 0.7 * base,
        "a seventh of the best break": broken,
        "those that failed go to 0": base * (base >= 0.8),
        "codellama-13b": models["codellama-13b"],
        "codellama-34b+cot": models["codellama-34b+cot"],
    }
    for name, after in cases.items():
        crossed, found, gates = (base > 0.799) & (after < 0.799), [], []
        for seed in range(round(12 * effort)):
            if seed not in olds:
                olds[seed] = studied(coins, base, seed, threshold=0.8, budget=4000)
            new, gate = (
                studied(coins, after, 1000 + seed, threshold=0.8, budget=4000),
                Gate(allow=20, earlier=olds[seed]),
            )
            changes = gate.changes(new)
            covers = changes.overall.low <= np.mean(after - base) <= changes.overall.high
            listed = (
                len(changes.regressed),
                crossed[changes.regressed].sum(),
                len(changes.worse),
                (after < base)[changes.worse].sum(),
            )
            found.append((*listed, covers))
            gates.append(outcome_of(gate.findings(new, changes)))
        regressed, right, worse, truly_worse, covers = np.mean(found, axis=0)
        rows.append(
            [
                name,
                f"{crossed.sum()}",
                f"{regressed:.1f} ({right:.1f})",
                f"{worse:.1f} ({truly_worse:.1f})",
                f"{covers:.0%}",
                "/".join(str(gates.count(outcome)) for outcome in ("passed", "unsure", "failed")),
            ]
        )
    return (
        "new model",
        "truly regressed",
        "listed (right)",
        "worse (right)",
        "overall covers",
        "gate: 0/5/1",
    ), rows


def main():
    parts = {"real": real, "jumps": jumps, "compare": compare}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", cutline.CutlineWarning)
    # A halted run saves its study in the folder for temporary files.
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        for part in options.part or parts:
            print(text_table(*parts[part](options.folder, options.effort)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
