"""Telling a study a whole file of answers, so that none is lost and none counts twice.

A row with a ticket is known by it. A row without one has no identity: two equal rows are two answers. So
such rows are compared, as a whole, with those of each file told before. Neither the file's name nor its
format nor the order of its rows is trusted to tell files apart.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import PurePath
from typing import Literal, NamedTuple, TypeAlias

from cutline.errors import CutlineError, brief
from cutline.items import ItemId, Items
from cutline.study import Study, core_of, writes
from cutline.study.batches import Entry
from cutline.study.core import Core
from cutline.study.tickets import Answer, Record

Mode: TypeAlias = Literal["replace", "append"] | None
# An item's position and its value, which is None for a failure.
_Pair: TypeAlias = tuple[int, float | None]

# Files that share this much may be versions of one another.
_ALIKE = 0.8
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")


@dataclass
class Receipt:
    """What telling a file did, in rows. `same_as` names the earlier file that it repeats or replaces."""

    new: int = 0
    known: int = 0
    corrected: int = 0
    retracted: int = 0
    same_as: str | None = None


def spellings(text: str) -> list[ItemId]:
    """The ids that a file would write as this text."""
    return [text, int(text)] if _INTEGER.fullmatch(text) else [text]


def position_of_text(items: Items, text: str) -> int:
    found = [items.positions[item] for item in spellings(text) if item in items.positions]
    if len(found) > 1:
        raise CutlineError(f"The study has both the text and the number {text} as ids. Use tickets.")
    if found:
        return found[0]
    for item in items.ids:
        if _same_to_a_spreadsheet(str(item), text):
            raise CutlineError(
                f"The study has no item {brief(text)}, but has {brief(item)}. A spreadsheet may have "
                "changed the id: correct it, or keep the ticket column."
            )
    raise CutlineError(f"The study has no item {brief(text)}. Check the id, or add it with `cutline edit`.")


def _same_to_a_spreadsheet(one: str, other: str) -> bool:
    try:
        return isclose(float(one.replace(",", ".")), float(other.replace(",", ".")), rel_tol=1e-13)
    except ValueError:
        return one.strip().casefold() == other.strip().casefold()


@writes
def tell_file(
    study: Study,
    name: str,
    entries: Sequence[Entry],
    where: Callable[[int], str],
    *,
    mode: Mode = None,
    free: bool = False,
) -> Receipt:
    """Store all of a file's answers or, on an error, none. `where` names a line of it, for a message."""
    return _Telling(core_of(study), name, where, mode, free).tell(entries)


class _Earlier(NamedTuple):
    """A file told before. Its `source` is its name, a #, and a number that counts the files told."""

    source: str
    pairs: Counter[_Pair]
    time: float

    @property
    def name(self) -> str:
        return self.source.rpartition("#")[0]


class _Telling:
    """One file, in one transaction. Everything is checked before anything changes."""

    def __init__(self, core: Core, name: str, where: Callable[[int], str], mode: Mode, free: bool) -> None:
        self._core, self._name, self._where, self._mode, self._free = core, name, where, mode, free
        self._sources = sorted(core.store.sources(), key=_number, reverse=True)
        self._source = f"{name}#{_number(self._sources[0]) + 1 if self._sources else 1}"
        self._receipt = Receipt()

    def tell(self, entries: Sequence[Entry]) -> Receipt:
        ticketed = self._ticketed([entry for entry in entries if entry.ticket])
        self._named = {answer.record.serial for answer in ticketed}
        loose = self._placed([entry for entry in entries if not entry.ticket])
        replaced: list[_Earlier] | None = []
        if loose:
            self._open = [r for r in self._core.store.open_records() if r.serial not in self._named]
            replaced = self._versions(Counter((position, entry.value) for position, entry in loose))
        self._answer(ticketed)
        if replaced is None:
            self._receipt.known += len(loose)
        elif loose:
            self._add(self._replace(replaced, loose))
        return self._receipt

    def _at(self, entry: Entry, error: object) -> CutlineError:
        return CutlineError(f"{self._where(entry.line)}: {error}")

    def _ticketed(self, entries: list[Entry]) -> list[Answer]:
        core, answers = self._core, []
        firsts: dict[int, Entry] = {}
        for entry, record in zip(entries, self._records(entries), strict=True):
            self._check_item(entry, record)
            first = firsts.setdefault(record.serial, entry)
            if first is not entry:
                if (first.value, first.note) != (entry.value, entry.note):
                    raise self._at(
                        entry,
                        f"ticket {entry.ticket} has another answer at {self._where(first.line)}. Keep one; "
                        "or, if several people answered each row, remove the ticket column.",
                    )
                self._receipt.known += 1
                continue
            if record.state == "told" and record.value != entry.value and self._mode != "replace":
                raise self._at(
                    entry,
                    f"ticket {entry.ticket} (item {brief(core.ticket(record).item)}) already has the value "
                    f"{record.value:.15g}. To let this file correct it, add --replace.",
                )
            answers.append(Answer(record, entry.value, entry.note, self._source))
        return answers

    def _records(self, entries: list[Entry]) -> list[Record]:
        """Look tickets up together, and halve a lot that fails until the row at fault is found."""
        try:
            return self._core.find([entry.ticket for entry in entries])
        except CutlineError as error:
            if type(error) is not CutlineError:
                raise
            if len(entries) == 1:
                raise self._at(entries[0], error) from None
        middle = len(entries) // 2
        return self._records(entries[:middle]) + self._records(entries[middle:])

    def _check_item(self, entry: Entry, record: Record) -> None:
        """Spreadsheets mangle ids, so only the id of another item shows that columns are out of step."""
        items = self._core.state.items
        own = str(items.ids[record.position])
        if (
            entry.item != own
            and any(item in items.positions for item in spellings(entry.item))
            and not _same_to_a_spreadsheet(own, entry.item)
        ):
            raise self._at(
                entry,
                f"ticket {entry.ticket} is for item {brief(own)}, not {brief(entry.item)}. If a column was "
                "sorted or filled on its own, undo that, or remove the column that is wrong.",
            )

    def _placed(self, entries: list[Entry]) -> list[tuple[int, Entry]]:
        positions: dict[str, int] = {}
        for entry in entries:
            if entry.item not in positions:
                try:
                    positions[entry.item] = position_of_text(self._core.state.items, entry.item)
                except CutlineError as error:
                    raise self._at(entry, error) from None
        return [(positions[entry.item], entry) for entry in entries]

    def _records_of(self, source: str) -> list[Record]:
        return [r for r in self._core.store.records_from(source) if r.serial not in self._named]

    def _versions(self, pairs: Counter[_Pair]) -> list[_Earlier] | None:
        """The earlier files that these rows replace, or None if they have been told already."""
        files = [
            _Earlier(source, Counter(map(_pair, records)), max(record.time for record in records))
            for source in self._sources
            if (records := self._records_of(source))
        ]
        for earlier in files:
            if earlier.pairs == pairs and not (self._mode == "append" and self._is_news(pairs, earlier)):
                self._receipt.same_as = earlier.name
                return None
        if self._mode == "append" or not files:
            return []
        suspects = [earlier for earlier in files if self._may_be_version(pairs, earlier)]
        if not suspects:
            if self._mode == "replace":
                raise CutlineError(
                    f"{self._name} is like no file told before, so there is nothing to replace. Give it the "
                    "name of the file that it corrects, or leave out --replace if its answers are new."
                )
            return []
        closest = max(suspects, key=lambda earlier: _likeness(pairs, earlier.pairs))
        if self._mode != "replace":
            raise CutlineError(
                f"{self._name} has no tickets, and may be a version of {closest.name}, which was told "
                f"before: {(pairs & closest.pairs).total():,} of its {pairs.total():,} answers are among "
                f"that file's {closest.pairs.total():,}. Add --replace if it takes that file's place, or "
                "--append if all its answers are new. Nothing was stored."
            )
        return self._with_others_inside(pairs, closest, files)

    def _with_others_inside(
        self, pairs: Counter[_Pair], closest: _Earlier, files: list[_Earlier]
    ) -> list[_Earlier]:
        """A running export, or files joined into one, holds several earlier files whole."""
        found, rest = [closest], pairs - closest.pairs
        room = _items(pairs) - _items(closest.pairs)
        for earlier in sorted(files, key=lambda earlier: -earlier.pairs.total()):
            if earlier is not closest and not (earlier.pairs - rest or _items(earlier.pairs) - room):
                found.append(earlier)
                rest -= earlier.pairs
                room -= _items(earlier.pairs)
        self._receipt.same_as = ", ".join(earlier.name for earlier in found)
        return found

    def _is_news(self, pairs: Counter[_Pair], twin: _Earlier) -> bool:
        """Raters can agree on every row. But the same command, run again with no ask between, is a retry."""
        return twin.name != self._name or self._asked_since(pairs, twin)

    def _asked_since(self, pairs: Counter[_Pair], earlier: _Earlier) -> bool:
        """Whether every row has a ticket to fill that was issued after the earlier file was told."""
        return not _items(pairs) - Counter(r.position for r in self._open if r.time > earlier.time)

    def _may_be_version(self, pairs: Counter[_Pair], earlier: _Earlier) -> bool:
        if PurePath(earlier.name).stem.casefold() == PurePath(self._name).stem.casefold():
            return True
        shared, sizes = (pairs & earlier.pairs).total(), (pairs.total(), earlier.pairs.total())
        if shared >= _ALIKE * max(sizes):
            return True
        # One round often lies within another by chance, so a file that fits the latest tickets is let be.
        nested = shared >= _ALIKE * min(sizes) or _items(pairs) == _items(earlier.pairs)
        return nested and not self._asked_since(pairs, earlier)

    def _replace(self, files: list[_Earlier], rows: list[tuple[int, Entry]]) -> list[tuple[int, Entry]]:
        """Let rows take over the tickets that the files paid for, and return the rows that are left."""
        old = _queues((_pair(r), r) for earlier in files for r in self._records_of(earlier.source))
        kept, changed = [], []
        for position, entry in rows:
            if same := old.get((position, entry.value)):
                record = same.pop()
                record.source, record.note = self._source, entry.note or record.note
                kept.append(record)
            else:
                changed.append((position, entry))
        stale = [record for records in old.values() for record in records]
        for record in stale:
            record.source = None
        self._core.store.put(kept + stale)
        live = [record for record in stale if record.state in ("told", "failed")]
        self._core.withdraw(live, "retracted")
        corrections, left = self._fill(live, changed)
        self._core.answer(corrections)
        self._receipt.known += len(kept)
        self._receipt.corrected += len(corrections)
        self._receipt.retracted += len(live) - len(corrections)
        return left

    def _add(self, rows: list[tuple[int, Entry]]) -> None:
        answers, left = self._fill([] if self._free else self._open, rows)
        unasked = self._core.open_for([position for position, _ in left], free=self._free)
        self._receipt.new += self._core.answer(answers + self._fill(unasked, left)[0])

    def _fill(
        self, records: list[Record], rows: list[tuple[int, Entry]]
    ) -> tuple[list[Answer], list[tuple[int, Entry]]]:
        """Give each row its item's next record; also return the rows for which there was none."""
        waiting = _queues((record.position, record) for record in records)
        answers, left = [], []
        for position, entry in rows:
            if queue := waiting.get(position):
                answers.append(Answer(queue.pop(), entry.value, entry.note, self._source))
            else:
                left.append((position, entry))
        return answers, left

    def _answer(self, answers: list[Answer]) -> None:
        wrong = [a.record for a in answers if a.record.state == "told" and a.record.value != a.value]
        self._core.withdraw(wrong, "retracted")
        news = self._core.answer(answers)
        self._receipt.corrected += len(wrong)
        self._receipt.new += news - len(wrong)
        self._receipt.known += len(answers) - news


def _number(source: str) -> int:
    return int(source.rpartition("#")[2])


def _pair(record: Record) -> _Pair:
    return record.position, None if record.state == "failed" else record.value


def _items(pairs: Counter[_Pair]) -> Counter[int]:
    return Counter(position for position, _ in pairs.elements())


def _likeness(one: Counter[_Pair], other: Counter[_Pair]) -> float:
    """The share of answers in common, plus that of items, since a correction may change every value."""
    items, others = _items(one), _items(other)
    return (one & other).total() / (one | other).total() + (items & others).total() / (items | others).total()


def _queues(keyed: Iterable[tuple[object, Record]]) -> dict[object, list[Record]]:
    """Group records, so that popping a group gives its earliest first."""
    queues = defaultdict(list)
    for key, record in reversed(list(keyed)):
        queues[key].append(record)
    return queues
