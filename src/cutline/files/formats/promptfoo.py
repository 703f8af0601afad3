"""promptfoo's results, as JSON or JSON lines: a row for each test, prompt, provider and repeat."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection

from cutline.files.cells import cell_text
from cutline.files.records import Json, Record, Row, reach, record_table
from cutline.files.table import Layout, Table

WHAT = "a file of promptfoo's results"
# The `failureReason` of a call that failed. That of an assertion is 1.
_ERROR = 2


def recognises(first: Record) -> bool:
    return isinstance(reach(first, "results.results"), list) or {"testIdx", "promptIdx"} <= first.keys()


def table(document: Json, wanted: Collection[str]) -> Table:
    results = reach(document.first(), "results.results")
    if results is None:
        results = [row.cells for row in document.rows()]
    rows = []
    for number, (item, result) in enumerate(zip(_ids(results), results, strict=True), 1):
        graded = result.get("gradingResult") or not result.get("error")
        sound = result.get("failureReason", 0 if graded else _ERROR) != _ERROR
        outcome = {key: result.get(key) if sound else None for key in ("success", "score")}
        cells = {
            "item": item,
            "value": outcome["success"],
            **outcome,
            "description": reach(result, "testCase.description"),
            "vars": _variables(result),
            "provider": reach(result, "provider.label") or reach(result, "provider.id"),
            "prompt": reach(result, "prompt.label"),
            "promptIdx": result.get("promptIdx"),
            "output": reach(result, "response.output"),
            "error": result.get("error"),
            "cost": result.get("cost"),
            "run": result.get("id"),
        }
        rows.append(Row(number, cells, result))
    layout = Layout(("description", "vars"), settings=("provider", "prompt"))
    return record_table(document.name, lambda: rows, wanted, "result", layout)


def _variables(result: Record) -> Record:
    given = reach(result, "testCase.vars") or result.get("vars") or {}
    return {name: value for name, value in given.items() if not name.startswith("__")}


def _ids(results: list[Record]) -> list[str]:
    """A test's description, or else its variables. `testIdx` is no id: each repeat has its own."""
    tests = [
        (
            reach(result, "testCase.description") or "",
            ", ".join(f"{name}={cell_text(value)}" for name, value in sorted(_variables(result).items())),
            json.dumps(reach(result, "testCase.assert"), sort_keys=True),
        )
        for result in results
    ]
    described = Counter(description for description, _ in {test[:2] for test in tests})
    ids, uses = {}, Counter[str]()
    for test in dict.fromkeys(tests):
        description, variables, _ = test
        item = f"{description} ({variables})" if described[description] > 1 else description
        item = item if description else variables or "test"
        uses[item] += 1
        ids[test] = item if uses[item] == 1 else f"{item} #{uses[item]}"
    return [ids[test] for test in tests]
