"""How `mid_run.sql` and `mid_run.json` were made. It needs release 0.1.0, which writes format 1.

Usage: PYTHONPATH=RELEASE/src python write.py FOLDER
"""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from cutline.study.sql.schema import FORMAT

from cutline import Study

ITEMS = [f"item{k}" for k in range(12)]
STUDIES = {
    "binary": {"threshold": 0.5},
    "stars": {"threshold": 3.5, "scale": [1, 5], "tolerance": 0.1},
    "real": {"threshold": 1e6, "scale": "real", "seed": 4},
    "band": {"threshold": [0.2, 0.8], "failure_value": 0},
    "last round": {"threshold": 0.5},
    "lsa": {"threshold": 0.5, "policy": "lsa", "until": "settled", "max_per_item": 30},
}
SUITE = """
import itertools
runs = itertools.count()
def test_steady(): pass
def test_flaky(): assert next(runs) % 3
def test_broken(): assert False
"""


def value(scale, ticket):
    rng, level = random.Random(f"{ticket.item} {ticket.repeat}"), (ITEMS.index(ticket.item) + 0.5) / 12
    if scale == "real":
        return 1e6 + round(rng.gauss(4 * level - 2, 1), 3)
    return rng.random() < level if scale == "binary" else 1 + sum(rng.random() < level for _ in range(4))


def leave_mid_run(path, name, settings):
    with Study(
        ITEMS, budget=50 if name == "last round" else 400, storage=path, name=name, **settings
    ) as study:
        for size in [12] + [1] * 30:
            for ticket in study.ask(size):
                study.tell(ticket, value(settings.get("scale", "binary"), ticket))
        failed, released, *_ = study.ask(8 if name == "last round" else 5)
        study.fail(failed, "timed out")
        study.release(released)


def run_plugin(path):
    (path.parent / "test_suite.py").write_text(SUITE)
    options = ["--cutline-threshold=90%", "--cutline-budget=24", f"--cutline-study={path.name}"]
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "pytest", *options], cwd=path.parent, capture_output=True)


def describe(path, name):
    """What the release says of a study, and then the items that it would measure next."""
    with Study.open(path, name=name) as study:
        return {
            "settings": STUDIES.get(name),
            "result": study.result().as_dict(),
            "history": [list(row.values()) for row in study.history()],
            "open": study.open_tickets(),
            "next": [ticket for _ in range(3) for ticket in study.ask()],
        }


if __name__ == "__main__":
    assert FORMAT == 1
    with tempfile.TemporaryDirectory() as scratch:
        path, folder = Path(scratch, "studies.db"), Path(sys.argv[1])
        run_plugin(path)
        for name, settings in STUDIES.items():
            leave_mid_run(path, name, settings)
        with closing(sqlite3.connect(path)) as database:
            dump = [
                "-- Studies as the first release stored them. Never rewrite this file.",
                *database.iterdump(),
            ]
        (folder / "mid_run.sql").write_text("\n".join(dump) + "\n")
        said = [f"{json.dumps(name)}: {json.dumps(describe(path, name))}" for name in ["default", *STUDIES]]
        (folder / "mid_run.json").write_text("{\n" + ",\n".join(said) + "\n}\n")
