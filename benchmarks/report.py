"""The report: how quick it is for a large study, and whether its estimate of the saving holds.

python benchmarks report speed [--items 100000]     needs Chromium
python benchmarks report saving FOLDER [--runs 3]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from sets import SETS

import cutline
from cutline.report.forecast import equal_budget
from cutline.report.writing import write_report
from cutline.study import stored_result
from cutline.wording import text_table

MOST_ITEMS, ROUNDS, EQUAL_RUNS = 800, 10, 40
ACTIONS = {
    "search": lambda page: page.fill("input", "p1"),
    "clear": lambda page: page.fill("input", ""),
    "filter": lambda page: page.select_option("[name=side]", "below"),
    "sort by estimate": lambda page: page.click("th[data-column=estimate]"),
    "sort by id": lambda page: page.click("th[data-column=item]"),
    "download": lambda page: page.click("#download"),
}


def speed(items):
    """On "real" no two items share a row of the table, which is the worst case."""
    from playwright.sync_api import sync_playwright

    found = {}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for scale in ("binary", "real"):
            storage, path = f"{folder}/{scale}.db", Path(folder, f"{scale}.html")
            random, ids = np.random.default_rng(0), [f"p{k}" for k in range(items)]
            means = np.tile(random.random(items), 3)
            values = random.normal(means, 0.3) if scale == "real" else random.random(len(means)) < means
            with cutline.Study(ids, threshold=0.5, budget=1, scale=scale, storage=storage) as study:
                study.import_results(zip(ids * 3, values.tolist(), strict=True))
            result = cpu_seconds(stored_result, storage, "default")
            report = cpu_seconds(write_report, storage, "default", path)
            found[scale] = {
                "write": f"{report:.1f} s",
                "  as a multiple of opening the study for its result": f"{report / result:.1f}",
                "size": f"{path.stat().st_size / 1e6:.1f} MB",
                **in_browser(browser.new_page(), path),
            }
    rows = [(name, *(each[name] for each in found.values())) for name in found["real"]]
    print(text_table((f"{items:,} items, CPU time", *found), rows))


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def in_browser(page, path):
    """The CPU time of the page's main thread."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    times, before = {}, 0.0
    for name, action in {"open": lambda page: page.goto(path.as_uri()), **ACTIONS}.items():
        action(page)
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        times[name], before = f"{metrics['TaskDuration'] - before:.2f} s", metrics["TaskDuration"]
    return times


def saving(folder, runs):
    """Both figures are multiples of the budget that `auto` spent."""
    rows = []
    for dataset in SETS:
        log, random = dataset.log(folder), np.random.default_rng(0)
        chosen = random.permutation(len(log.items))[:MOST_ITEMS]
        values = [log.values[log.positions == item] for item in chosen]
        shares = [(counts := log.counts[log.positions == item]) / counts.sum() for item in chosen]
        line, budget = dataset.threshold - 1e-12, dataset.per_item * len(chosen)
        truth = np.array([each @ share for each, share in zip(values, shares, strict=True)]) >= line
        said, wrong = [], []
        for _ in range(runs):
            result = studied(dataset, values, shares, random)
            said.append((equal_budget(result) or np.nan) / budget)
            wrong.append(np.sum(truth != [verdict.side == "above" for verdict in result]))
        for multiple in np.geomspace(1, 64, 43):
            n = round(multiple * dataset.per_item)
            draws = zip(values, shares, strict=True)
            above = (
                np.array([random.multinomial(n, share, EQUAL_RUNS) @ each for each, share in draws])
                >= n * line
            )
            if np.sum(above != truth[:, None]) / EQUAL_RUNS <= np.mean(wrong):
                break
        stated = " ".join("none" if np.isnan(each) else f"{each:.1f}" for each in said)
        rows.append(
            (
                dataset.name,
                f"{np.mean(wrong):.1f}",
                stated,
                "64 or more" if multiple > 63 else f"{multiple:.1f}",
            )
        )
    print(text_table(("set", "wrong verdicts", "the report's estimates", "equal repeats need"), rows))


def studied(dataset, values, shares, random):
    budget, ends = dataset.per_item * len(values), [np.cumsum(share)[:-1] for share in shares]
    study = cutline.Study(range(len(values)), threshold=dataset.threshold, scale=dataset.scale, budget=budget)
    while tickets := study.ask(budget // ROUNDS):
        draws = zip(tickets, random.random(len(tickets)), strict=True)
        study.tell_many((each, values[each.item][ends[each.item].searchsorted(at)]) for each, at in draws)
    return study.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("speed", "saving"))
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.what == "speed":
        speed(arguments.items)
    else:
        saving(arguments.folder, arguments.runs)


if __name__ == "__main__":
    main()
