"""The samples that lm-evaluation-harness writes with --log_samples: a row for each document and filter."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from cutline.files.cells import heading_key
from cutline.files.records import Json, Record, Row, record_table, score_heading, with_scores
from cutline.files.table import Layout, Table

WHAT = "a file of lm-evaluation-harness's samples"
_FILE_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.:-]*\d).*")
_CELLS = ("item", "task", "model", "filter", "prompt_hash", "run")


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
    path = Path(document.name).absolute()
    task, time = named.groups() if (named := _FILE_NAME.fullmatch(path.name)) else (None, None)
    model = _model(path, time)
    # Without the model's name, another file may be a repeat or another model, so it is no known run.
    run = time if model else None

    def rows() -> Iterator[Row]:
        seen = Counter[object]()
        for line, sample, _ in document.rows():
            # Older versions list the documents once for each filter, which they don't name.
            seen[item := str(sample.get("doc_id"))] += 1
            own = (
                sample["doc_id"],
                task,
                model,
                sample.get("filter", seen[item]),
                sample.get("prompt_hash"),
                run,
            )
            scores = {metric: sample.get(metric) for metric in metrics}
            cells = with_scores(dict(zip(_CELLS, own, strict=True)), scores, wanted)
            # The prompts are bulky, and can still be named.
            rest = {key: sample[key] for key in sample if heading_key(key) not in (*cells, "arguments")}
            yield Row(line, cells | rest, sample)

    headings = [score_heading(metric, _CELLS) for metric in metrics]
    layout = Layout(("doc", "target"), headings, ("task", "model", "filter", "prompt_hash", "scorer"))
    return record_table(document.name, rows, wanted, document.unit, layout)


def _model(path: Path, time: str | None) -> str | None:
    """The harness names the model in a file beside the samples, and in their folder, with __ for a slash."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads(path.with_name(f"results_{time}.json").read_bytes())["model_name"])
    return path.parent.name.replace("__", "/") if "__" in path.parent.name.strip("_") else None
