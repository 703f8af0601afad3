"""Whether rows without tickets are new, or a version of a file that was told before.

Such a row has no identity: two equal rows are two answers. So the rows are compared, as a whole, with those
of each earlier file. Neither a file's name nor its format nor the order of its rows is trusted.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, brief
from cutline.files.fingerprint import Difference, Fingerprint, difference
from cutline.labelling.multisets import Keys, equal, keys_of, shared, within, without
from cutline.storage.tickets import Record
from cutline.study.core import Core

Mode: TypeAlias = Literal["replace", "append"] | None

AT_A_TIME = 10_000
# Files that share this much may be versions of one another.
_ALIKE = 0.8


class ToldFile(NamedTuple):
    """Its `source` is its name, a #, and a number that counts the files told. The arrays are by answer."""

    source: str
    serials: Ints
    positions: Ints
    keys: Keys
    time: float

    @property
    def name(self) -> str:
        return self.source.rpartition("#")[0]


def file_number(source: str) -> int:
    return int(source.rpartition("#")[2])


def pages(core: Core) -> Iterator[Collection[Record]]:
    serials = range(1, core.state.totals.next_serial)
    for start in range(0, len(serials), AT_A_TIME):
        yield core.store.get(serials[start : start + AT_A_TIME]).values()


def told_files(core: Core, but: Ints) -> list[ToldFile]:
    """The latest first, without the tickets `but`."""
    pieces, times = defaultdict(list), defaultdict[str, float](float)
    left_out = np.zeros(core.state.totals.next_serial, bool)
    left_out[but] = True
    for page in pages(core):
        by_source = defaultdict(list)
        for record in page:
            if record.source and not left_out[record.serial]:
                by_source[record.source].append(record)
        for source, records in by_source.items():
            positions = np.array([record.position for record in records])
            values = [None if record.state == "failed" else record.brought for record in records]
            serials = np.array([record.serial for record in records])
            pieces[source].append((serials, positions, keys_of(positions, values)))
            times[source] = max(times[source], *(record.time for record in records))
    files = []
    for source in sorted(pieces, key=file_number, reverse=True):
        serials, positions, keys = map(np.concatenate, zip(*pieces.pop(source), strict=True))
        files.append(ToldFile(source, serials, positions, keys, times[source]))
    return files


class Standing(NamedTuple):
    """The earlier file that has these very answers; or those that they replace. `note` is for the user."""

    twin: ToldFile | None = None
    replaced: tuple[ToldFile, ...] = ()
    note: str | None = None


@dataclass
class NewFile:
    """A file's rows without tickets, and the study's open tickets: their items, and when each was issued.

    `siblings` are the sources that the same command has told.
    """

    name: str
    positions: Ints
    keys: Keys
    fingerprint: Fingerprint
    mode: Mode
    siblings: Collection[str]
    open_positions: Ints
    open_times: Floats

    def among(self, files: list[ToldFile], fingerprints: dict[str, Fingerprint]) -> Standing:
        differences = {file.source: difference(self.fingerprint, fingerprints[file.source]) for file in files}
        note = None
        for file in list(files) if self.mode != "replace" else ():
            if (found := differences[file.source]) and found.is_another_run:
                files = [other for other in files if other is not file]
                if self._may_be_version(file):
                    note = f"It counts beside {file.name}, since they differ in {brief(found.heading)}."
        for file in files:
            if equal(file.keys, self.keys) and self._is_copy(file, differences[file.source]):
                return Standing(twin=file)
        if self.mode == "append" or not files:
            return Standing(note=note)
        if not (suspects := [file for file in files if self._may_be_version(file)]):
            if self.mode == "replace":
                raise CutlineError(
                    f"{self.name} is like no file told before, so there is nothing to replace. Give it the "
                    "name of the file that it corrects, or leave out --replace if its answers are new."
                )
            return Standing(note=note)
        closest = max(suspects, key=self._likeness)
        if self.mode != "replace" or closest.source in self.siblings:
            raise self._doubt(closest)
        return Standing(replaced=self._with_others_inside(closest, files))

    def _doubt(self, file: ToldFile) -> CutlineError:
        if file.source in self.siblings:
            remedy = "Leave one out if it is, or add --append if both count"
        else:
            remedy = "Add --replace if it takes that file's place, or --append if all its answers are new"
        return CutlineError(
            f"{self.name} has no tickets, and may be a version of {file.name}, which was told before: "
            f"{shared(self.keys, file.keys):,} of its {len(self.keys):,} answers are among that file's "
            f"{len(file.keys):,}. {remedy}. Nothing was stored."
        )

    def _is_copy(self, twin: ToldFile, differs: Difference | None) -> bool:
        """Raters can agree on every row. But the same command, run again with no ask between, is a retry."""
        if twin.source in self.siblings:
            return False
        if self.mode == "append":
            return twin.name == self.name and not (differs or self._asked_since(twin))
        return self.mode is None and not differs

    def _asked_since(self, file: ToldFile) -> bool:
        """Whether every row has a ticket to fill that was issued after the earlier file was told."""
        return within(self.positions, self.open_positions[self.open_times > file.time])

    def _may_be_version(self, file: ToldFile) -> bool:
        common, sizes = shared(self.keys, file.keys), (len(self.keys), len(file.keys))
        if common >= _ALIKE * max(sizes):
            return True
        if file.source in self.siblings:
            return False
        if PurePath(file.name).stem.casefold() == PurePath(self.name).stem.casefold():
            return True
        # One round often lies within another by chance, so a file that fits the latest tickets is let be.
        nested = common >= _ALIKE * min(sizes) or equal(self.positions, file.positions)
        return nested and not self._asked_since(file)

    def _likeness(self, file: ToldFile) -> tuple[float, bool]:
        """The share of answers in common, plus that of items, since a correction may change every value."""
        size = len(self.keys) + len(file.keys)
        answers, items = shared(self.keys, file.keys), shared(self.positions, file.positions)
        return answers / (size - answers) + items / (size - items), file.name == self.name

    def _with_others_inside(self, closest: ToldFile, files: list[ToldFile]) -> tuple[ToldFile, ...]:
        """A running export, or files joined into one, holds several earlier files whole."""
        found = [closest]
        rest, room = without(self.keys, closest.keys), without(self.positions, closest.positions)
        for file in sorted(files, key=lambda file: -len(file.keys)):
            is_other = file is not closest and file.source not in self.siblings
            if is_other and within(file.keys, rest) and within(file.positions, room):
                found.append(file)
                rest, room = without(rest, file.keys), without(room, file.positions)
        return tuple(found)
