"""How the other files here were made. It needs a release that writes format 2.

Usage: PYTHONPATH=RELEASE/src python write.py FOLDER
"""

import contextlib
import datetime
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from cutline.study.sql import schema
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateIndex, CreateTable

from cutline import Study

ITEMS = [f"item{k}" for k in range(12)]
FEATURES = {
    "size": [None if k == 3 else 10.0 * k for k in range(12)],
    "topic": [None, *["né", 'say "x"', "c"] * 3, "c", "c"],
    "flag": [k % 2 == 0 for k in range(12)],
    "embedding": [[k % 3, -k / 4] for k in range(12)],
}
STUDIES = {
    "features": {"threshold": 0.5, "budget": 200, "samples": 12, "features": FEATURES},
    "costs": {"threshold": [2, 4], "scale": [1, 5], "budget": 1.25, "samples": 3, "failure_value": 1}
    | {"costs": [0.01 * (1 + k % 3) for k in range(12)]},
    "raters": {"threshold": 0.5, "budget": 60, "weigh_raters": True},
    "top": {"top": 3, "scale": "real", "budget": 100},
    "bottom": {"bottom": 4, "budget": 100},
    "find": {"threshold": 0.5, "find": 7, "precision": 0.99, "budget": 100},
    "found": {"threshold": 0.5, "find": 1, "precision": 0.8, "budget": 100},
    "proof": {"threshold": 0.5, "until": "settled", "samples": 8, "budget": 100},
    "memory": {"threshold": 0.5, "budget": 100, "policy": "augucb"},
}
SUITES = {
    "test_a.py": "import itertools\nruns = itertools.count()\ndef test_flaky(): assert next(runs) % 3\n",
    "test_b.py": "def test_steady(): pass\ndef test_broken(): assert False\n",
    "test_c.py": "def test_shelved(): assert False\n",
}
REPORT = '<testsuite><testcase classname="test_b" name="test_steady" time="0.1"/></testsuite>'


def value(scale, item, key):
    rng, level = random.Random(f"{item} {key}"), (ITEMS.index(item) + 0.5) / 12
    if scale == "real":
        return 1e6 + round(rng.gauss(4 * level, 1), 3)
    return rng.random() < level if scale == "binary" else 1 + sum(rng.random() < level for _ in range(4))


def earlier(scale, threshold):
    study = Study(ITEMS[1:], threshold=threshold, scale=scale, budget=1)
    study.import_results((item, value(scale, item, -k)) for item in ITEMS[1:] for k in range(1, 9))
    return study.result()


def leave_mid_run(path, name, settings):
    if name == "features":
        days = [datetime.date(2024, 1, 1 + k) for k in range(12)]
        olds = [earlier("real", 1e6), earlier("binary", 0.5)]
        settings = settings | {"features": FEATURES | {"day": days}, "earlier": olds}
    with Study(ITEMS, storage=path, name=name, **settings) as study:
        for turn, size in enumerate([12, 8, 4]):
            for ticket in study.ask(size, rater=f"r{turn + 1}" if name == "raters" else None):
                values = [value(study.scale, ticket.item, (ticket.repeat, k)) for k in range(study.samples)]
                told = {"cost": 0.025, "note": f'said "{ticket.repeat}"\né'} if name == "costs" else {}
                study.tell(ticket, values if study.samples > 1 else values[0], **told)
        study.import_results([(ITEMS[0], value(study.scale, ITEMS[0], "pilot"), "pilot")])
        if name == "features":
            study.add_items(["late"], features={"size": [200.0], "topic": ["c"]})
        if name != "found":
            study.retract(next(study.history())["ticket"])
            failed, released, *_ = study.ask(4, rater="r4" if name == "raters" else None)
            study.fail(failed, "timed out", cost=0.005 if name == "costs" else None)
            study.release(released)


def run(path, *arguments):
    subprocess.run([sys.executable, "-m", *arguments], cwd=path.parent, capture_output=True)


def run_plugin(path):
    for name, text in (SUITES | {"old.xml": REPORT}).items():
        (path.parent / name).write_text(text)
    options = ["-p", "no:randomly", "--cutline-threshold=90%", f"--cutline-study={path.name}"]
    run(path, "pytest", *options, "--cutline-budget=16", "--cutline-junit=old.xml")
    (path.parent / "test_c.py").write_text("import pytest\ndef test_shelved(): pytest.skip()\n")
    run(path, "pytest", *options, "--cutline-budget=12", "--cutline-time=5m")


def run_by_files(path):
    (path.parent / "items.csv").write_text("item,text,score\na,First,0.1\nb,Second,0.9\n")
    (path.parent / "log.csv").write_text("item,value,rater\na,no,r1\nb,yes,r1\nb,yes,r2\n")
    study = [path.name, "--name", "files"]
    run(path, "cutline", "init", *study, "items.csv", "--threshold=50%", "--budget=9", "--feature=score")
    run(path, "cutline", "tell", *study, "log.csv", "--rater-column=rater")


def describe(path, name):
    """What the release says of a study, and then the items that it would measure next."""
    with Study.open(path, name=name) as study:
        result = study.result().as_dict()
        kept = ("item", "n", "mean", "failed", "settled", "low", "high")
        return {
            "settings": STUDIES.get(name),
            "result": {key: result[key] for key in result if key not in ("overall", "how_many", "counts")}
            | {"items": [[row[key] for key in kept] for row in result["items"]]},
            "history": [list(row.values()) for row in study.history()],
            "next": [ticket.item for ticket in study.ask(8)],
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
    assert schema.FORMAT == 2
    with tempfile.TemporaryDirectory() as scratch:
        path, folder = Path(scratch, "studies.db"), Path(sys.argv[1])
        run_plugin(path)
        run_by_files(path)
        for name, settings in STUDIES.items():
            leave_mid_run(path, name, settings)
        with contextlib.closing(sqlite3.connect(path)) as database:
            dumps = {"mid_run.sql": list(database.iterdump()), "postgresql.sql": postgresql_tables()}
        for name, lines in dumps.items():
            (folder / name).write_text(
                "\n".join(["-- Format 2. Never rewrite this file.", *lines, ""]), "utf-8"
            )
        names = ["default", "files", *STUDIES]
        said = [f"{json.dumps(name)}: {json.dumps(describe(path, name))}" for name in names]
        (folder / "mid_run.json").write_text("{\n" + ",\n".join(said) + "\n}\n")
