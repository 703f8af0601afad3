"""promptfoo's results, as JSON or JSON lines: a row for each test, prompt, provider and repeat."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import count
from typing import Any

from cutline.errors import CutlineError, brief, warn
from cutline.files.cells import cell_text
from cutline.files.records import Json, Record, Row, reach, record_table
from cutline.files.table import Layout, Table

WHAT = "a file of promptfoo's results"
# The `failureReason` of a call that failed. That of an assertion is 1.
_ERROR = 2


def recognises(first: Record) -> bool:
    return _results(first) is not None or {"testIdx", "promptIdx"} <= first.keys()


def _results(document: Record) -> list[Record] | None:
    """The command wraps the summary that the library returns."""
    found = reach(document, "results.results", document.get("results") if "version" in document else None)
    return found if isinstance(found, list) else None


def table(document: Json, wanted: Collection[str]) -> Table:
    first = document.first()
    results = _results(first) or [row.cells for row in document.rows() if "results" not in row.cells]
    columns = zip(_ids(results), _providers(results, reach(first, "config.providers")), results, strict=True)
    rows = []
    for item, (provider, config), result in columns:
        outcome = {key: result.get(key) if _was_graded(result) else None for key in ("success", "score")}
        rows.append(
            {
                "item": item,
                "value": outcome["success"],
                **outcome,
                "description": reach(result, "testCase.description"),
                "vars": _variables(result),
                "provider": provider,
                "config": config,
                "prompt": _prompt(result),
                "input": reach(result, "prompt.raw"),
                "promptIdx": result.get("promptIdx"),
                "output": reach(result, "response.output"),
                "error": result.get("error"),
                "cost": result.get("cost"),
                "cached": True if reach(result, "response.cached") else None,
                "run": result.get("id"),
            }
        )
    _drop_cached_repeats(document.name, rows)
    settings = ("provider", "prompt", "config", "input")
    layout = Layout(("description", "vars"), settings=settings, roles=("run", "cached"))
    return record_table(document.name, lambda: map(Row, count(1), rows, results), wanted, "result", layout)


def _was_graded(result: Record) -> bool:
    """False if the call failed, or a judge did."""
    grading = result.get("gradingResult")
    reason = result.get("failureReason", _ERROR if result.get("error") and not grading else 0)
    return reason != _ERROR and not _judge_failed(grading or {})


def _judge_failed(grading: Record) -> bool:
    parts = filter(None, grading.get("componentResults") or ())
    return bool(reach(grading, "metadata.graderError")) or any(map(_judge_failed, parts))


def _prompt(result: Record) -> Any:
    """Older versions call the label `display`."""
    return reach(result, "prompt.label") or reach(result, "prompt.display") or result.get("promptId")


def _providers(results: list[Record], declared: object) -> list[tuple[str, object]]:
    """Each result's provider and its options. One listed twice, as at two temperatures, is numbered."""
    configs = defaultdict(list)
    for each in declared if isinstance(declared, list) else ():
        configs[_name(each)].append(reach(each, "config") or {})
    keys = [(_name(result.get("provider")), _prompt(result)) for result in results]
    # Each pair of a provider and a prompt has its own `promptIdx`.
    indexes = defaultdict(set)
    for key, result in zip(keys, results, strict=True):
        indexes[key].add(result.get("promptIdx") or 0)
    found = []
    for key, result in zip(keys, results, strict=True):
        name, number = key[0], sorted(indexes[key]).index(result.get("promptIdx") or 0)
        if len(configs[name]) > 1 and "promptIdx" not in result:
            raise CutlineError(
                f"These results have two providers called {brief(name)}, and don't say which gave a reply. "
                "Give each a label in promptfoo's configuration."
            )
        config = configs[name][number] if number < len(configs[name]) else None
        found.append((f"{name} #{number + 1}" if len(indexes[key]) > 1 else name, config))
    return found


def _name(provider: object) -> str:
    return provider if isinstance(provider, str) else reach(provider, "label") or reach(provider, "id", "")


def _drop_cached_repeats(name: str, rows: list[dict[str, Any]]) -> None:
    """A cached reply is no new draw, so it keeps its value only if its test has no other."""
    seen, dropped = set(), 0
    for row in sorted((row for row in rows if row["value"] is not None), key=lambda row: bool(row["cached"])):
        if (test := (row["item"], row["provider"], row["prompt"])) in seen and row["cached"]:
            row.update(value=None, success=None, score=None)
            dropped += 1
        seen.add(test)
    if dropped:
        warn(f"Cached replies left out of {name}: {dropped:,}. For new ones, run promptfoo with --no-cache.")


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
