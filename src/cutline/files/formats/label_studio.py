"""Label Studio's JSON export: a row for each annotation, and a column for each of its controls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from cutline.files.records import Json, Record, Row, reach, record_table
from cutline.files.table import Layout, Table

WHAT = "Label Studio's JSON export"
# Columns of a batch that was imported as tasks, which would be taken for the answers.
_OWN = ("item", "ticket", "value", "count", "note", "rater")


def recognises(first: Record) -> bool:
    return isinstance(first.get("data"), dict) and isinstance(first.get("annotations"), list)


def table(document: Json, wanted: Collection[str]) -> Table:
    # A task that nobody has answered is still an item.
    found = [
        (line, task, annotation, _answers(annotation))
        for line, task, _ in document.rows()
        for annotation in [each for each in task["annotations"] if not each.get("was_cancelled")] or [{}]
    ]
    controls = list(dict.fromkeys(control for *_, answers in found for control in answers))
    # A ticket takes one answer, so tasks that several people answered go by their items.
    ticketed = len(found) == len({line for line, *_ in found})
    rows, details = [], {}
    for line, task, annotation, answers in found:
        data, rater = task["data"], annotation.get("completed_by")
        shown = {key: value for key, value in data.items() if key not in (*_OWN, *controls)}
        details.update(shown)
        cells = {
            "item": data.get("item", task.get("id")),
            **({"ticket": data["ticket"]} if ticketed and "ticket" in data else {}),
            **({"value": next(iter(answers.values()), None)} if len(controls) < 2 else {}),
            "rater": reach(rater, "id", rater),
            "seconds": annotation.get("lead_time"),
            **{control: answers.get(control) for control in controls},
        }
        rows.append(Row(line, cells | shown | cells, {**annotation, **task, "annotation": annotation}))
    layout = Layout(list(details), controls, rater="rater")
    return record_table(document.name, lambda: rows, wanted, "task", layout)


def _answers(annotation: Record) -> dict[str, Any]:
    """A control that was given several choices or regions has a list, which is no value."""
    given: defaultdict[str, list[Any]] = defaultdict(list)
    for part in annotation.get("result") or ():
        if "from_name" in part:
            answer = part["value"].get(part.get("type"), part["value"].get("text", part["value"]))
            given[part["from_name"]] += answer if isinstance(answer, list) else [answer]
    return {control: each[0] if len(each) == 1 else each or None for control, each in given.items()}
