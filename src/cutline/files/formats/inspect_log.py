"""Inspect's logs: a row for each sample and epoch, and a column for each scorer."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Collection
from pathlib import Path

from cutline.errors import CutlineError, import_extra
from cutline.files.limits import LARGEST_FILE, past_limit
from cutline.files.records import Json, Record, Row, reach, record_table, score_heading, with_scores
from cutline.files.table import Layout, Table

WHAT = "an Inspect log"
# Correct, partly correct, incorrect and no answer, as Inspect's own metrics count them.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_BULKY = {"messages", "events", "store", "attachments"}
# What a model's replies depend on, among Inspect's many options.
_SAMPLING = ("system_message", "temperature", "top_p", "top_k", "max_tokens", "reasoning_effort")


def recognises(first: Record) -> bool:
    return isinstance(first.get("eval"), dict) and ("samples" in first or "plan" in first)


def table(document: Json, wanted: Collection[str]) -> Table:
    return _table(document.name, document.first(), wanted)


def archive_table(name: str, data: bytes, wanted: Collection[str]) -> Table:
    """An .eval file, whose packing is Inspect's own business."""
    logs = import_extra("inspect_ai.log", "inspect", "Reading an .eval log")
    unused = _BULKY - {heading.partition(".")[0] for heading in wanted}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > LARGEST_FILE:
                raise past_limit(name, LARGEST_FILE, "bytes, once unpacked")
        log = logs.read_eval_log(Path(name).resolve(), format="eval", exclude_fields=unused)
    except CutlineError:
        raise
    except Exception as error:  # Each of its unpackers and parsers has errors of its own.
        cause = str(error).partition("\n")[0]
        raise CutlineError(f"{name} can't be read as {WHAT} ({cause}). Copy it again.") from None
    return _table(
        name, log.model_dump(mode="json", include={"eval", "plan", "samples"}, exclude_none=True), wanted
    )


def _table(name: str, log: Record, wanted: Collection[str]) -> Table:
    if not (samples := log.get("samples")):
        raise CutlineError(f"{name} holds no samples. Run the eval again, without --no-log-samples.")
    scorers = list(dict.fromkeys(scorer for sample in samples for scorer in sample.get("scores") or ()))
    about, rows = log["eval"], []
    sampling = {**(about.get("model_generate_config") or {}), **reach(log, "plan.config", {})}
    config = {name: sampling[name] for name in _SAMPLING if sampling.get(name) is not None}
    config |= {
        name: given for name, given in sorted((about.get("task_args") or {}).items()) if "seed" not in name
    }
    for number, sample in enumerate(samples, 1):
        # A sample that ended in an error may have been scored all the same, but says nothing of the model.
        sound = not (sample.get("error") or sample.get("invalidation"))
        source = {**sample, "scores": sample.get("scores") if sound else None, "eval": about}
        cells = {
            "item": sample["id"],
            "epoch": sample.get("epoch"),
            "task": about.get("task"),
            "model": about.get("model"),
            "config": config,
            "input": _text(sample.get("input")),
            "target": sample.get("target"),
            "output": reach(sample, "output.completion"),
            "error": reach(sample, "error.message"),
            "seconds": sample.get("total_time"),
            "run": sample.get("uuid") or about.get("run_id"),
        }
        scores = {scorer: _grade((source["scores"] or {}).get(scorer) or {}) for scorer in scorers}
        rows.append(Row(number, with_scores(cells, scores, wanted), source))
    headings = [score_heading(scorer, cells) for scorer in scorers]
    layout = Layout(("input", "target"), headings, ("task", "model", "input", "config", "scorer"), _GRADES)
    return record_table(name, lambda: rows, wanted, "sample", layout)


def _grade(score: Record) -> object:
    """Inspect scores a reply as incorrect when its judge gave no grade, which says nothing of the reply."""
    return None if str(score.get("explanation")).startswith("Grade not found") else score.get("value")


def _text(prompt: str | list[Record] | None) -> str | None:
    """A prompt is text, or messages whose content is text or a list of parts."""
    if not isinstance(prompt, list):
        return prompt
    return "\n".join(filter(None, (_text(part.get("content", part.get("text"))) for part in prompt)))
