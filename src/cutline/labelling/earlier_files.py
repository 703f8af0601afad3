"""Whether a file's rows without tickets are new. Such a row has no identity: two equal rows are two answers.

A file overlaps an earlier one if they have an item in common, and aren't from other raters or other runs.

1. A file that overlaps no earlier one is added.
2. A file with the same rows as an earlier one changes nothing.
3. Any other needs --append or --replace.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, TypeAlias

import numpy as np

from cutline.arrays import Bools, Ints
from cutline.errors import CutlineError, brief
from cutline.files.rows import LogSettings
from cutline.labelling import answers
from cutline.labelling.answers import FileSummary
from cutline.labelling.multisets import Keys, keys_of, shared, within, without
from cutline.storage.tickets import ANSWERED, Record
from cutline.study import Driver
from cutline.wording import listed

Mode: TypeAlias = Literal["replace", "append"] | None

AT_A_TIME = 10_000


@dataclass(eq=False)
class AnswerFile:
    """A file's answers, with an entry for each in the arrays.

    Attributes:
        source: its name, a #, and a number that counts the files told.
        subjects: each answer's item and system, as one number.
        keys: a hash of each answer's item and value.
        raters: a hash of each answer's item and rater, or 0 if it has no rater.
        live: whether the answer still counts, and was neither retracted nor forgotten.
    """

    source: str
    serials: Ints
    subjects: Ints
    keys: Keys
    raters: Keys
    live: Bools
    summary: FileSummary

    @property
    def name(self) -> str:
        return self.source.rpartition("#")[0]

    def overlap(self, new: AnswerFile) -> Bools:
        """Which of these answers may be in the `new` file too."""
        runs, new_runs = self.summary.runs, new.summary.runs
        if runs and new_runs and set(runs).isdisjoint(new_runs):
            return np.zeros(len(self.keys), bool)
        by_rater = np.isin(self.raters, new.raters) | np.isin(self.subjects, new.subjects[new.raters == 0])
        return np.where(self.raters == 0, np.isin(self.subjects, new.subjects), by_rater)

    def has_rows_of(self, new: AnswerFile) -> bool:
        """Whether it has the same answers, and the same cells in the other columns that both files have."""
        own, other = self.summary, new.summary
        return (
            (int(self.keys.sum()) if own.answers is None else own.answers) == other.answers
            and all(own.columns.get(heading, digest) == digest for heading, digest in other.columns.items())
            and bool(own.runs) >= bool(other.runs)
            and bool(self.overlap(new).any())
        )


def subjects_of(records: list[Record]) -> Ints:
    return np.array([answers.subjects(record.position, record.system) for record in records], np.int64)


def rater_keys(subjects: Ints, raters: list[str | None]) -> Keys:
    return np.where(np.fromiter(map(bool, raters), bool, len(raters)), keys_of(subjects, raters), 0)


def file_number(source: str) -> int:
    return int(source.rpartition("#")[2])


def told_files(study: Driver, but: Ints) -> list[AnswerFile]:
    """The files that the study's answers came from, the latest first, without the tickets `but`."""
    pieces = defaultdict(list)
    serials = np.setdiff1d(np.arange(1, study.totals.next_serial), but)
    for start in range(0, len(serials), AT_A_TIME):
        by_source = defaultdict[str, list[Record]](list)
        for record in study.records(serials[start : start + AT_A_TIME].tolist()):
            if record.source:
                by_source[record.source].append(record)
        for source, records in by_source.items():
            subjects = subjects_of(records)
            piece = (
                np.array([record.serial for record in records]),
                subjects,
                keys_of(subjects, [None if each.state == "failed" else each.brought for each in records]),
                rater_keys(subjects, [record.rater for record in records]),
                np.array([record.state in ANSWERED for record in records]),
            )
            pieces[source].append(piece)
    files = []
    for source in sorted(pieces, key=file_number, reverse=True):
        serials, subjects, keys, raters, live = map(np.concatenate, zip(*pieces.pop(source), strict=True))
        summary = FileSummary(**study.extra(f"summary of {source}") or {})
        files.append(AnswerFile(source, serials, subjects, keys, raters, live, summary))
    return files


def same_file(new: AnswerFile, files: list[AnswerFile], mode: Mode, last_ask: float) -> AnswerFile | None:
    """The earlier file that makes telling this one needless. With --append, only a repeated command is."""
    for file in files if mode != "replace" else ():
        is_retry = file.name == new.name and file.summary.time > last_ask
        if (mode is None or is_retry) and file.has_rows_of(new):
            return file
    return None


def refuse_overlap(new: AnswerFile, files: list[AnswerFile], siblings: Collection[str]) -> None:
    """`siblings` are the sources that the same command has told."""
    for file in files if new.summary.runs else ():
        if file.summary.columns == new.summary.columns and np.isin(file.subjects ^ 1, new.subjects).all():
            raise CutlineError(
                f"{new.name} is the run that {file.name} gave for the other system. Check its name."
            )
    if not (overlapping := [file for file in files if (file.overlap(new) & file.live).any()]):
        return
    file = _closest(new, overlapping)
    remedy = (
        "Leave one out if so, or add --append if both count"
        if file.source in siblings
        else "Add --append if all of its answers are new, or --replace if it takes that file's place"
    )
    raise CutlineError(
        f"{new.name} has no tickets, and may repeat answers of {file.name} for the same items: "
        f"{shared(new.keys, file.keys):,} of its {len(new.keys):,} answers are among that file's "
        f"{len(file.keys):,}. {remedy}. Nothing was stored."
    )


def replaced_by(new: AnswerFile, files: list[AnswerFile]) -> list[AnswerFile]:
    """The file of its name, or else the only one that it overlaps; and any other that it holds whole."""
    stem = PurePath(new.name).stem.casefold()
    # Two systems' logs often have one name.
    files = [file for file in files if np.isin(file.subjects % 2, new.subjects % 2).any()]
    overlapping = [file for file in files if file.overlap(new).any()]
    candidates = [file for file in files if PurePath(file.name).stem.casefold() == stem]
    candidates = candidates or [file for file in overlapping if file.has_rows_of(new)]
    if not (candidates or overlapping):
        raise CutlineError(
            f"{new.name} overlaps no file told before, so there is nothing to replace. Give it the name of "
            "the file that it corrects, or leave out --replace if its answers are new."
        )
    found = [_closest(new, candidates or overlapping)]
    rest, room = without(new.keys, found[0].keys), without(new.subjects, found[0].subjects)
    for file in sorted(overlapping, key=lambda file: -len(file.keys)):
        if file is not found[0] and within(file.keys, rest) and within(file.subjects, room):
            found.append(file)
            rest, room = without(rest, file.keys), without(room, file.subjects)
    if not candidates and len(found) < len(overlapping):
        raise CutlineError(
            f"{new.name} could correct any of {listed([file.name for file in overlapping])}. Give it the "
            "name of the file that it replaces."
        )
    return found


def _closest(new: AnswerFile, files: list[AnswerFile]) -> AnswerFile:
    """Items count as well as answers, since a correction may change every value."""

    def likeness(file: AnswerFile) -> tuple[bool, int]:
        common = shared(new.keys, file.keys) + shared(new.subjects, file.subjects)
        return bool(file.overlap(new).any()), common - len(file.keys)

    return max(files, key=likeness)


def check_settings(study: Driver, new: AnswerFile, files: list[AnswerFile], settings: LogSettings) -> None:
    """Refuse a log that measured an item with another model, task or prompt than an earlier log did."""
    for heading, own in new.summary.settings.items():
        own_of = {subject: setting for setting, subjects in own.items() for subject in subjects}
        for file in files:
            live = own_of.keys() & file.subjects[file.live].tolist()
            for old, subjects in file.summary.settings.get(heading, {}).items():
                for subject in live.intersection(subjects):
                    if settings.conflict(heading, old, own_of[subject]):
                        both = (f"--where {brief(f'{heading}={each}')}" for each in (old, own_of[subject]))
                        raise CutlineError(
                            f"{new.name} has {brief(study.items.ids[subject // 2])} under the {heading} "
                            f"{brief(own_of[subject])}, but {file.name} had it under {brief(old)}, so they "
                            "are not repeats. Use another study, or first drop the old values with `cutline "
                            f"edit --forget`. If the two are the same, add {' '.join(both)}."
                        )
