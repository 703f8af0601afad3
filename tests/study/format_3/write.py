"""How the other files here were made. It needs a release that writes format 3.

Usage: PYTHONPATH=RELEASE/src python write.py FOLDER
"""

import contextlib
import itertools
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateIndex, CreateTable

from cutline import Halted, Measurement, Study, classify
from cutline.storage.sql import schema

ITEMS = [f"item{k}" for k in range(24)]
SCORES = {"score": [k / 24 for k in range(24)]}
TWO = {"systems": ["old", "new"], "budget": 200}
STUDIES = {
    "rates": TWO | {"threshold": [-0.25, 0.25], "samples": 2, "costs": {"old": 0.5, "new": [1, 2] * 12}},
    "differences": TWO | {"threshold": 0, "scale": "real", "lower_is_better": True},
    "ratios": TWO | {"threshold": 1.05, "scale": "positive"},
    "medians": {"threshold": 1.5, "scale": "positive", "budget": 200},
    "overall": {"aim": "overall", "budget": 200},
    "surface": {"threshold": 0.5, "samples": 8, "features": SCORES, "budget": 200},
    "guarantee": {"threshold": 0.5, "exact": True, "features": SCORES, "budget": 24}
    | {"guarantee": {"precision": 0.99, "recall": 0.99}},
    "exact pairs": TWO | {"threshold": -0.5, "exact": True},
    "experts": {"threshold": 0.5, "weigh_raters": True, "exact": ["r3"], "budget": 200},
}
SUITE = """
import itertools
runs, seen = itertools.count(), []
def test_flaky(): assert next(runs) % 3
def test_victim(): assert not seen
def test_polluter(): seen.append(1)
"""


def value(scale, ticket, k):
    draws = random.Random(f"{ticket.item} {ticket.repeat} {k}")
    level = (ITEMS.index(ticket.item) + 0.5) / 24 * (0.7 if ticket.system == "new" else 1)
    return draws.random() < level if scale == "binary" else round(1 + level + draws.random() / 4, 3)


def leave_mid_run(path, name, settings):
    sizes = [8, 4, 2] if settings.get("exact") is True else [24, 24, 12]
    with Study(ITEMS, storage=path, name=name, **settings) as study:
        for turn, size in enumerate(sizes, 1):
            for ticket in study.ask(size, rater=f"r{turn}" if name == "experts" else None):
                cost = {"old": 0.25, "new": 1.5}[ticket.system] if name == "rates" else None
                study.tell(ticket, [value(study.scale, ticket, k) for k in range(study.samples)], cost=cost)
        if study.systems and not settings.get("exact"):
            study.import_results([(ITEMS[0], 1, "pilot")], system="old")
        failed, skipped, *_ = study.ask(4, rater="r4" if name == "experts" else None)
        study.fail(failed, "timed out")
        study.skip(skipped)


def halt_on_a_jump(path):
    """With hashes of the items' data, and a billed try that was retried."""

    def measure(prompt):
        return Measurement(None, cost=0.5) if (call := next(calls)) == 5 else call < 60

    calls, prompts = itertools.count(), {item: f"Prompt of {item}" for item in ITEMS}
    options = {"threshold": 0.5, "budget": 150, "costs": 1, "policy": "uniform", "retries": 1}
    with contextlib.suppress(Halted):
        classify(measure, prompts, storage=path, name="jump", **options)


def run(path, *arguments):
    subprocess.run([sys.executable, "-m", *arguments], cwd=path.parent, capture_output=True)


def run_commands(path):
    (path.parent / "test_a.py").write_text(SUITE)
    hunt = ["-p", "no:randomly", "--cutline-threshold=90%", "--cutline-budget=60"]
    run(path, "pytest", *hunt, f"--cutline-study={path.name}")
    (path.parent / "items.csv").write_text("item,text\na,First\nb,Second\n")
    (path.parent / "log.csv").write_text("item,value\na,no\nb,yes\nb,yes\n")
    settings = ["items.csv", "--threshold=0.5", "--budget=9"]
    run(path, "cutline", "init", path.name, *settings, "--name=files", "--systems=old,new")
    run(path, "cutline", "tell", path.name, "log.csv", "--name=files", "--system=old")
    run(path, "cutline", "run", *settings, f"--study={path.name}", "--name=command", "--", "true", "{text}")


def describe(path, name):
    with Study.open(path, name=name) as study:
        result = study.result()
        return {
            "settings": STUDIES.get(name),
            "totals": [study.budget, study.spent, study.pending, result.failed],
            "items": [[verdict.item, verdict.n, verdict.mean] for verdict in result],
            "history": [list(row.values()) for row in study.history()],
        }


def postgresql_tables():
    tables = schema.metadata.sorted_tables
    indexes = sorted((index for table in tables for index in table.indexes), key=lambda index: index.name)
    statements = [*map(CreateTable, tables), *map(CreateIndex, indexes)]
    return [
        f"{str(each.compile(dialect=postgresql.dialect())).strip()};".replace(" \n", "\n")
        for each in statements
    ]


if __name__ == "__main__":
    assert schema.FORMAT == 3
    with tempfile.TemporaryDirectory() as scratch:
        path, folder = Path(scratch, "studies.db"), Path(sys.argv[1])
        run_commands(path)
        halt_on_a_jump(path)
        for name, settings in STUDIES.items():
            leave_mid_run(path, name, settings)
        with contextlib.closing(sqlite3.connect(path)) as database:
            dumps = {"mid_run.sql": list(database.iterdump()), "postgresql.sql": postgresql_tables()}
        for name, lines in dumps.items():
            text = "\n".join(["-- Format 3. Once it is released, never rewrite this file.", *lines, ""])
            (folder / name).write_text(text, "utf-8")
        names = ["default", "files", "command", "jump", *STUDIES]
        said = [f"{json.dumps(name)}: {json.dumps(describe(path, name))}" for name in names]
        (folder / "mid_run.json").write_text("{\n" + ",\n".join(said) + "\n}\n")
