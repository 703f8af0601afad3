"""Telling a study a file's answers, so that none is lost and none counts twice.

Use it in a transaction on a stored study: an error may come after some answers have been applied.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Ints
from cutline.errors import CutlineError, brief
from cutline.labelling import earlier_files
from cutline.labelling.answers import FileAnswers, subjects
from cutline.labelling.earlier_files import AT_A_TIME, AnswerFile, Mode
from cutline.labelling.ids import same_to_a_spreadsheet
from cutline.labelling.multisets import Keys, all_but, keys_of, pair_up
from cutline.storage.tickets import ANSWERED, Answer, Record
from cutline.study import Driver
from cutline.study.answers import value_text


@dataclass
class Receipt:
    """What telling a file did, in answers. `same_as` names the earlier file that it repeats or replaces."""

    new: int = 0
    known: int = 0
    corrected: int = 0
    retracted: int = 0
    same_as: str | None = None
    cached: int = 0
    skipped: int = 0
    source: str = field(default="", compare=False)


def tell_file(
    study: Driver,
    name: str,
    answers: FileAnswers,
    *,
    mode: Mode = None,
    free: bool = False,
    siblings: Collection[str] = (),
) -> Receipt:
    """`siblings` are the sources of the files that the same command has told."""
    telling = _Telling(study, name, answers, mode, free)
    serials = answers.columns["serial"]
    if not serials.all() or answers.summary.settings:
        telling.tell_unticketed(np.flatnonzero(serials == 0), siblings)
    telling.tell_ticketed(np.flatnonzero(serials))
    return telling.receipt


@dataclass
class _Tickets:
    """Tickets that rows without one may take."""

    serials: Ints
    subjects: Ints
    raters: NDArray[np.object_]

    @classmethod
    def of(cls, records: list[Record]) -> _Tickets:
        serials = np.array([record.serial for record in records], np.int64)
        return cls(
            serials,
            earlier_files.subjects_of(records),
            np.array([record.rater for record in records], object),
        )


class _Telling:
    def __init__(self, study: Driver, name: str, answers: FileAnswers, mode: Mode, free: bool) -> None:
        self._study, self._answers, self._mode, self._free = study, answers, mode, free
        self._number = max(map(earlier_files.file_number, study.sources()), default=0) + 1
        self._source, self._positions = f"{name}#{self._number}", answers.columns["position"]
        self._subjects = subjects(self._positions, answers.columns["system"])
        self.receipt = Receipt(source=self._source)

    def _at(self, row: int, error: object) -> CutlineError:
        return CutlineError(f"{self._answers.where(row)}: {error}")

    def _lots(self, serials: Ints, rows: Ints) -> Iterator[tuple[Ints, list[Answer]]]:
        """These rows as the answers to these tickets, some at a time, in their order of issue."""
        order = np.argsort(serials, kind="stable")
        for start in range(0, len(order), AT_A_TIME):
            some = order[start : start + AT_A_TIME]
            records = self._study.records(serials[some].tolist())
            yield rows[some], self._answers.for_records(records, rows[some], self._source)

    def tell_ticketed(self, rows: Ints) -> None:
        rows, receipt = self._without_repeats(rows), self.receipt
        for some, answers in self._lots(self._answers.columns["serial"][rows], rows):
            self._check_items(some, answers)
            told = [k for k, answer in enumerate(answers) if answer.record.state == "told"]
            wrong = [k for k in told if self._needs_correcting(some[k], answers[k])]
            self._study.withdraw([answers[k].record for k in wrong], "retracted")
            news = self._study.answer(answers)
            receipt.corrected += len(wrong)
            receipt.new += news - len(wrong)
            receipt.known += len(answers) - news

    def _without_repeats(self, rows: Ints) -> Ints:
        """A ticket's second row must say what its first does."""
        serials = self._answers.columns["serial"]
        rows = rows[np.argsort(serials[rows], kind="stable")]
        again = np.flatnonzero(np.diff(serials[rows]) == 0)
        for name in ("value", "note", "rater") if len(again) else ():
            cells = zip(*(self._answers.cells(name, rows[again + k]) for k in (0, 1)), strict=True)
            for k, (first, second) in zip(again, cells, strict=True):
                if first != second:
                    raise self._at(
                        rows[k + 1],
                        f"ticket {self._study.ticket_prefix}{serials[rows[k]]} has another answer at "
                        f"{self._answers.where(rows[k])}. Keep one; or, if several people answered each row, "
                        "remove the ticket column.",
                    )
        self.receipt.known += len(again)
        return rows[all_but(again + 1, len(rows))]

    def _check_items(self, rows: Ints, answers: list[Answer]) -> None:
        """Spreadsheets mangle ids, so only the id of another item shows that columns are out of step."""
        named, ids = self._positions[rows], self._study.items.ids
        for k in np.flatnonzero((named >= 0) & (named != [answer.record.position for answer in answers])):
            ticket = self._study.ticket(answers[k].record)
            if not same_to_a_spreadsheet(str(ticket.item), str(ids[named[k]])):
                raise self._at(
                    rows[k],
                    f"ticket {ticket.id} is for item {brief(ticket.item)}, not {brief(ids[named[k]])}. If a "
                    "column was sorted or filled on its own, undo that, or remove the column that is wrong.",
                )

        if self._study.settings.systems:
            systems = self._answers.columns["system"][rows]
            for k in np.flatnonzero((systems >= 0) & (systems != [each.record.system for each in answers])):
                ticket = self._study.ticket(answers[k].record)
                raise self._at(rows[k], f"ticket {ticket.id} is for the system {brief(ticket.system)}.")

    def _needs_correcting(self, row: int, answer: Answer) -> bool:
        record = answer.record
        if record.brought != answer.value:
            has = f"value {value_text(record.brought)}"
        elif record.rater is not None and answer.rater not in (None, record.rater):
            has = f"rater {brief(record.rater)}"
        elif record.cost is not None and answer.cost not in (None, record.cost):
            has = f"cost {record.cost:.15g}"
        else:
            return False
        if self._mode != "replace":
            ticket = self._study.ticket(record)
            raise self._at(
                row,
                f"ticket {ticket.id} (item {brief(ticket.item)}) already has the {has}. To let this file "
                "correct it, add --replace.",
            )
        return True

    def tell_unticketed(self, rows: Ints, siblings: Collection[str]) -> None:
        """Apply the rules of `earlier_files`, and add or replace these rows."""
        study, answers, receipt = self._study, self._answers, self.receipt
        ticketed = answers.columns["serial"][answers.columns["serial"] > 0]
        tickets, last_ask = self._open_tickets(but=set(ticketed.tolist()))
        files = earlier_files.told_files(study, ticketed) if self._number > 1 else []
        older = [file for file in files if file.source not in siblings]
        new, replaced = self._as_file(rows), []
        if len(rows) and older and self._mode == "replace":
            replaced = earlier_files.replaced_by(new, older)
        kept = [file for file in files if file not in replaced]
        earlier_files.check_settings(study, new, kept, answers.settings)
        if len(rows) and (same := earlier_files.same_file(new, older, self._mode, last_ask)):
            receipt.same_as, receipt.known = same.name, len(rows)
            return
        study.put_extra(f"summary of {self._source}", vars(new.summary))
        if "cached" in answers.columns:
            new = self._as_file(rows := self._without_cached(rows, replaced))
        if self._mode != "append" and not replaced:
            earlier_files.refuse_overlap(new, files, siblings)
        if replaced:
            receipt.same_as = ", ".join(file.name for file in replaced)
            rows = self._replace(replaced, rows, new.keys)
        self._add(rows, _Tickets.of([]) if self._free else tickets)

    def _open_tickets(self, but: set[int]) -> tuple[_Tickets, float]:
        """They come with the time at which the latest was issued."""
        records = [record for record in self._study.open_records() if record.serial not in but]
        return _Tickets.of(records), max((record.time for record in records), default=0.0)

    def _as_file(self, rows: Ints) -> AnswerFile:
        answers, measured = self._answers, self._subjects[rows]
        keys = keys_of(measured, answers.columns["value"][rows])
        raters = zeros = np.zeros(len(rows), np.int64)
        if "rater" in answers.columns:
            raters = earlier_files.rater_keys(measured, answers.cells("rater", rows))
        summary = replace(answers.summary, answers=int(keys.sum()) if len(rows) else None)
        return AnswerFile(self._source, zeros, measured, keys, raters, np.ones(len(rows), bool), summary)

    def _without_cached(self, rows: Ints, replaced: list[AnswerFile]) -> Ints:
        """A cached reply is no new draw, so it counts only for an item that has no other value."""
        study, measured = self._study, self._subjects[rows]
        known, replacing = (
            self._answers.columns["cached"][rows].astype(bool),
            {file.source for file in replaced},
        )
        for k in np.flatnonzero(known):
            records = study.records_of(int(self._positions[rows[k]]))
            others = [each for each in records if each.state == "told" and each.source not in replacing]
            known[k] = measured[k] in earlier_files.subjects_of(others)
        self.receipt.cached = int(known.sum())
        return np.compress(~known, rows)

    def _replace(self, files: list[AnswerFile], rows: Ints, keys: Keys) -> Ints:
        """Let rows take over the tickets that the files paid for, and return the rows that are left."""
        study, receipt = self._study, self.receipt
        serials = np.concatenate([file.serials for file in files])
        old_keys = np.concatenate([file.keys for file in files])
        raters = np.full(len(serials), None)
        for start in range(0, len(serials) if "rater" in self._answers.columns else 0, AT_A_TIME):
            some = slice(start, start + AT_A_TIME)
            raters[some] = [record.rater for record in study.records(serials[some].tolist())]
        # A rater whose answer has changed must not take the place of another who gave that answer.
        same, taking = self._match(rows, keys, old_keys, raters)
        for _, answers in self._lots(serials[taking], rows[same]):
            study.relabel((answer.record, self._source, answer.note) for answer in answers)
            # These bring no value, but may bring a rater or a cost.
            study.answer([answer for answer in answers if answer.record.state == "told"])
        stale = study.records(serials[all_but(taking, len(serials))].tolist())
        study.relabel((record, None, None) for record in stale)
        live = [record for record in stale if record.state in ANSWERED]
        study.withdraw(live, "retracted")
        changed = rows[all_but(same, len(rows))]
        left = self._fill(changed, _Tickets.of(live))
        receipt.known += len(same)
        receipt.corrected += len(changed) - len(left)
        receipt.retracted += len(live) - len(changed) + len(left)
        return left

    def _match(self, rows: Ints, keys: Keys, others: Keys, raters: NDArray[Any]) -> tuple[Ints, Ints]:
        """Pair rows with tickets of the same key and rater; then where one of the two has no rater."""
        if "rater" not in self._answers.columns or not len(others):
            return pair_up(keys, others)
        own = self._answers.columns["rater"][rows]
        mine, theirs = pair_up(keys_of(keys, own), keys_of(others, raters))
        for may_take, may_be_taken in ((True, ~raters.astype(bool)), (~own.astype(bool), True)):
            left = np.flatnonzero(all_but(mine, len(keys)) & may_take)
            free = np.flatnonzero(all_but(theirs, len(others)) & may_be_taken)
            more, partners = pair_up(keys[left], others[free])
            mine, theirs = np.concatenate([mine, left[more]]), np.concatenate([theirs, free[partners]])
        return mine, theirs

    def _fill(self, rows: Ints, tickets: _Tickets) -> Ints:
        """Give each row its item's next ticket, and return the rows for which there was none."""
        if not len(tickets.serials):
            return rows
        filling, filled = self._match(rows, self._subjects[rows], tickets.subjects, tickets.raters)
        for _, answers in self._lots(tickets.serials[filled], rows[filling]):
            self._study.answer(answers)
        return rows[all_but(filling, len(rows))]

    def _add(self, rows: Ints, tickets: _Tickets) -> None:
        if "rater" not in self._answers.columns and tickets.raters.any():
            self._check_one_rater_each(rows, tickets)
        self.receipt.new += len(rows)
        left = self._fill(rows, tickets)
        for number, system in enumerate(self._study.settings.systems or [None]):
            own = left[self._subjects[left] % 2 == number]
            for start in range(0, len(own), AT_A_TIME):
                some = own[start : start + AT_A_TIME]
                records = self._study.ask_for(self._positions[some].tolist(), free=self._free, system=system)
                self._study.answer(self._answers.for_records(records, some, self._source))

    def _check_one_rater_each(self, rows: Ints, tickets: _Tickets) -> None:
        """An answer would be put down to whoever holds the ticket that it fills."""
        holders = np.unique(keys_of(tickets.subjects, tickets.raters), return_index=True)[1]
        items, raters = np.unique(tickets.subjects[holders], return_counts=True)
        for row in rows[np.isin(self._subjects[rows], items[raters > 1])][:1]:
            raise self._at(
                row,
                "several raters hold a ticket for this item, and the row doesn't say whose answer it is. "
                "Keep the ticket column, or name a column of raters with --rater-column.",
            )
