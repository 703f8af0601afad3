"""The samples that lm-evaluation-harness writes with --log_samples: a row for each document and filter."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import PurePath

from cutline.files.records import Json, Record, Row, record_table
from cutline.files.table import Layout, Table

WHAT = "a file of lm-evaluation-harness's samples"
_FILE_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT.*")


def recognises(first: Record) -> bool:
    return "doc_id" in first and not first.keys().isdisjoint(("resps", "filtered_resps", "filter"))


def table(document: Json, wanted: Collection[str]) -> Table:
    first = document.first()
    # Older versions don't list their metrics.
    metrics = first.get("metrics") or [
        key
        for key, value in first.items()
        if isinstance(value, (int, float)) and key not in ("doc_id", "target")
    ]
    # Each task numbers its documents from 0, and only the file's name says which task this is.
    task = _FILE_NAME.fullmatch(PurePath(document.name).name)

    def rows() -> Iterator[Row]:
        for line, sample, _ in document.rows():
            cells = {"item": sample.get("doc_id"), "task": task and task[1]}
            if len(metrics) == 1:
                cells["value"] = sample.get(metrics[0])
            # The prompts are bulky, and can still be named.
            yield Row(line, cells | {key: sample[key] for key in sample if key != "arguments"}, sample)

    layout = Layout(("doc", "target"), metrics, ("filter", "task"))
    return record_table(document.name, rows, wanted, document.unit, layout)
