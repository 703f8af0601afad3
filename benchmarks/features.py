"""What features and earlier studies save, on real logs and a grid of designs, and what a fit costs.

python benchmarks features FOLDER [--part errors|useless|compare|time] [--runs 12] [--only NAME]

Every study is a live one. Studies that are compared draw the same values for each item.
"""

import argparse
import csv
import functools
import time
import warnings
from pathlib import Path

import numpy as np
from surfaces import power_grid, shown

import cutline


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def study(rates, line, per_item, seed, **options):
    streams = np.random.default_rng(seed).spawn(len(rates))

    def measure(item):
        return streams[item].random() < rates[item]

    budget = round(per_item * len(rates))
    return cutline.classify(
        measure, range(len(rates)), threshold=line, budget=budget, seed=seed, progress=False, **options
    )


def errors(result, rates):
    return sum(
        verdict.side != ("above" if rates[verdict.item] >= result.threshold else "below")
        for verdict in result
    )


def code_passes(folder):
    rows = rows_of(folder / "code_passes.csv")
    names = ("34b+cot", "7b", "13b", "34b", "7b+cot", "13b+cot")
    return {name: np.array([int(row[f"codellama-{name}"]) for row in rows]) / 10 for name in names}


def flaky_tests(folder):
    counts = {}
    for row in rows_of(folder / "flaky_tests.csv"):
        counts.setdefault(int(row["item"][1:]), [0, 0])[int(row["value"])] += int(row["count"])
    suite = rows_of(folder / "test_suite.csv")
    features = {
        "project": np.array([suite[k]["Project"] for k in counts]),
        "class": np.array([suite[k]["Test"].partition("#")[0] for k in counts]),
    }
    return np.array([failed / (passed + failed) for passed, failed in counts.values()]), features


def cases(folder, part):
    """A name, the rates, the line, the values an item, and a function from a seed to what is known."""
    models = code_passes(folder)
    code, (power, designs), (flaky, classes) = models.pop("34b+cot"), power_grid()[:2], flaky_tests(folder)

    def given(features):
        return lambda seed: {"features": features}

    def shuffled(features):
        def known(seed):
            order = np.random.default_rng(seed).permutation(len(next(iter(features.values()))))
            return {"features": {name: column[order] for name, column in features.items()}}

        return known

    def earlier(rates, line, per_item):
        return lambda seed: {"earlier": study(rates, line, per_item, 1000 + seed)}

    def stranger(seed):
        return earlier(np.random.default_rng(seed).permutation(code), 0.55, 6)(seed)

    if part == "errors":
        yield "code_passes, five models", code, 0.55, 2, given(models)
        yield "code_passes, five models", code, 0.55, 4, given(models)
        yield "code_passes, a study of 13b+cot", code, 0.55, 2, earlier(models["13b+cot"], 0.55, 6)
        yield "flaky_tests, project and class", flaky, 0.02, 20, given(classes)
        yield "code_passes, the same items at 3×", code, 0.55, 2, earlier(code, 0.55, 6)
        yield "flaky_tests, the same items at 3×", flaky, 0.02, 20, earlier(flaky, 0.02, 60)
        yield "code_passes, five models", code, 0.55, 0.5, given(models)
    else:
        yield "code_passes, shuffled", code, 0.55, 2, shuffled(models)
        yield "code_passes, an unrelated study", code, 0.55, 2, stranger
        yield "power grid, shuffled", power, 0.8, 15, shuffled(designs)
        yield "flaky_tests, shuffled", flaky, 0.02, 20, shuffled(classes)


@functools.cache
def without_features(rates, line, per_item, runs):
    return [errors(study(rates, line, per_item, seed), rates) for seed in range(runs)]


def table(folder, part, runs, only):
    print("| known | values an item | without | with | ratio | expected / real | unmeasured |")
    for name, rates, line, per_item, known in cases(folder, part):
        if only not in name:
            continue
        plain = without_features(tuple(rates), line, per_item, runs)
        results = [study(rates, line, per_item, seed, **known(seed)) for seed in range(runs)]
        wrong = [errors(result, rates) for result in results]
        print(
            f"| {name} | {per_item} | {shown(plain)} | {shown(wrong)} "
            f"| {sum(wrong) / sum(plain):.2f} "
            f"| {sum(result.expected_errors for result in results) / sum(wrong):.2f} "
            f"| {np.mean([len(result.unmeasured) for result in results]):.0f} |",
            flush=True,
        )


def compared(folder, runs):
    """The new study is given the old one as `earlier`."""
    models = code_passes(folder)
    before = models["13b+cot"]
    print("| change | listed worse | truly | listed crossed | truly | all crossed: expected, real |")
    for name in ("none", "5% of the items collapse", "13b+cot to 34b+cot"):
        sums = np.zeros(6)
        for seed in range(runs):
            after = models["34b+cot"] if "34b" in name else before.copy()
            if "collapse" in name:
                after[np.random.default_rng(seed).choice(np.flatnonzero(before > 0.7), 40, replace=False)] = (
                    0.2
                )
            old = study(before, 0.55, 10, 1000 + seed)
            changes = cutline.compare(old, study(after, 0.55, 10, seed, earlier=old))
            crossed = (before >= 0.55) != (after >= 0.55)
            sums += (
                *(len(changes.worse), (after < before)[changes.worse].sum()),
                *(len(changes.crossed), crossed[changes.crossed].sum()),
                *(sum(change.p_crossed for change in changes), crossed.sum()),
            )
        print(
            "| {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.1f}, {:.1f} |".format(name, *sums / runs),
            flush=True,
        )


def timed(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def times():
    print(
        "CPU time of result(), which fits anew, and of a live step between fits. Ten of 20 features matter."
    )
    for items in (10_000, 100_000, 1_000_000):
        random = np.random.default_rng(0)
        x = random.normal(size=(20, items))
        logits = random.normal(0, 0.5, 10) @ x[:10] + np.sin(2 * x[0]) + random.normal(size=items)
        rates, owners = 1 / (1 + np.exp(-logits)), np.repeat(np.arange(items), random.integers(1, 5, items))
        values = list(
            zip(owners.tolist(), (random.random(len(owners)) < rates[owners]).tolist(), strict=True)
        )
        found = []
        for features in (None, {f"x{k}": row for k, row in enumerate(x)}):
            live = cutline.Study(range(items), threshold=0.6, budget=10 * items, features=features)
            live.import_results(values)

            def steps(live=live, rates=rates, random=random, count=2000):
                for _ in range(count):
                    (ticket,) = live.ask()
                    live.tell(ticket, random.random() < rates[ticket.item])

            fit = np.median([timed(live.result) for _ in range(5 if items < 10**6 else 3)])
            steps(count=1)
            found.append((fit, timed(steps) / 2000 * 1e6))
        (plain, plain_step), (fit, step) = found
        print(
            f"K = {items:>9,}: {fit:.2f} s, {fit / plain:.1f}× none; "
            f"a step {step:.0f} µs, {step / plain_step:.1f}× none"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", action="append", choices=("errors", "useless", "compare", "time"))
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cutline.CutlineWarning)
    for part in arguments.part or ("errors", "useless", "compare", "time"):
        if part == "compare":
            compared(arguments.folder, arguments.runs)
        elif part == "time":
            times()
        else:
            table(arguments.folder, part, arguments.runs, arguments.only)


if __name__ == "__main__":
    main()
