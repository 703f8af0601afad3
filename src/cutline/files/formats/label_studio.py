"""Label Studio's exports: a row for each annotation, and a column for each of its controls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from cutline.files.records import Json, Record, Row, reach, record_table, score_heading, with_scores
from cutline.files.table import Layout, RawRows, Table

WHAT = "Label Studio's JSON export"
# Columns of a batch that was imported as tasks, which would be taken for the answers.
_OWN = ("item", "ticket", "value", "count", "note", "rater", "seconds")
_ROLES = ("ticket", "rater")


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
        cells = {"item": data.get("item", task.get("id")), "rater": reach(rater, "id", rater)}
        cells |= {"ticket": data.get("ticket") if ticketed else None, "seconds": annotation.get("lead_time")}
        scored = with_scores(cells, {control: answers.get(control) for control in controls}, wanted)
        rows.append(Row(line, scored | shown | scored, {**annotation, **task, "annotation": annotation}))
    headings = [score_heading(control, cells) for control in controls]
    return record_table(
        document.name, lambda: rows, wanted, "task", Layout(list(details), headings, roles=_ROLES)
    )


def with_roles(table: Table) -> Table:
    """Add the `item`, `rater` and `value` that the CSV and JSON-MIN exports lack. Leave other tables be."""
    first = next(iter(table), {}) if {"id", "annotator"} <= set(table.header) else {}
    controls = [heading for heading, cell in first.items() if cell.startswith(('[{"rating"', '[{"number"'))]
    if not controls and not (first and "annotation_id" in first):
        return table
    copies = {"item": "id", "rater": "annotator"} | ({"value": controls[0]} if len(controls) == 1 else {})
    added = {role: table.header.index(own) for role, own in copies.items() if table.find(role) is None}

    def scan() -> Iterator[RawRows]:
        for chunk in table.chunks():
            yield chunk.lines, [[*row, *(row[k] for k in added.values())] for row in chunk.rows()]

    return replace(table, header=[*table.header, *added], scan=scan)


def _answers(annotation: Record) -> dict[str, Any]:
    """A control that was given several choices or regions has a list, which is no value."""
    given: defaultdict[str, list[Any]] = defaultdict(list)
    for part in annotation.get("result") or ():
        if "from_name" in part:
            answer = part["value"].get(part.get("type"), part["value"].get("text", part["value"]))
            given[part["from_name"]] += answer if isinstance(answer, list) else [answer]
    return {control: each[0] if len(each) == 1 else each or None for control, each in given.items()}
