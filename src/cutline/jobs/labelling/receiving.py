"""Taking in a file of answers."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

from cutline.errors import CutlineWarning
from cutline.files import Columns, read_table
from cutline.files.answers import read_answers
from cutline.jobs.labelling.sending import balance
from cutline.jobs.labelling.telling import Mode, tell_file
from cutline.question import Scale
from cutline.study import Study


def receive_file(study: Study, path: Path, columns: Columns, *, mode: Mode, free: bool) -> str:
    """Tell the study a file's answers, and return a few lines that say what changed."""
    table = read_table(path, ["ticket", *columns.headings], columns)
    # Tickets in a file of earlier measurements are another study's.
    answers = read_answers(table, Scale.parse(study.scale), columns, tickets=not free)
    name = os.fsencode(path.name).decode(errors="replace")
    receipt = tell_file(study, name, answers.entries, table.where, mode=mode, free=free)
    counts = {
        "new": receipt.new,
        "corrected": receipt.corrected,
        "retracted": receipt.retracted,
        "already known": receipt.known,
    }
    if receipt.new or receipt.corrected or receipt.retracted:
        told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        replacing = f", in place of {receipt.same_as}" if receipt.same_as and mode == "replace" else ""
        lines = [f"Answers from {name}{replacing}: {told}."]
    elif receipt.known:
        lines = [f"Nothing changed: the {receipt.known:,} answers in {name} were already told."]
        if receipt.same_as and mode != "replace":
            remedy = "give the file another name" if mode else "add --append"
            lines.append(f"They are the same as those of {receipt.same_as}. If they are new, {remedy}.")
    else:
        lines = [f"Nothing changed: {name} has no answers. Was it saved after it was filled in?"]
    if answers.empty:
        lines.append(f"Rows with no value: {answers.empty:,}. Their tickets stay open.")
    if receipt.new and (over := study.spent + study.pending - study.budget) > 0:
        message = f"The budget is overspent by {over:,}, through answers that came late or unasked."
        warnings.warn(message, CutlineWarning, stacklevel=2)
    return "\n".join([*lines, balance(study)])
