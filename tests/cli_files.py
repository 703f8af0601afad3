"""What the tests of the file commands share: a small study in the current folder, and its raters."""

import csv
import json
from pathlib import Path


def rows_of(name):
    with Path(name).open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def save(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


class Desk:
    """Runs commands on the study s.db."""

    def __init__(self, cli):
        self._cli = cli

    def __call__(self, command, *arguments, status=0):
        outcome = self._cli(command, "s.db", *arguments)
        assert outcome.status == status, outcome.err
        return outcome.out + outcome.err

    def init(self, *arguments, items="items.csv", status=0):
        usual = {"--threshold": "50%", "--budget": 100, "--policy": "uniform"}
        settings = [word for option in usual.items() if option[0] not in arguments for word in option]
        return self("init", items, *settings, *arguments, status=status)

    def ask(self, n, name="batch.csv"):
        self("ask", "-n", n, "-o", name)
        return rows_of(name)

    def state(self):
        return json.loads(self._cli("status", "s.db", "--json").out)

    def counts(self):
        return {verdict["item"]: verdict["n"] for verdict in self.state()["items"]}
