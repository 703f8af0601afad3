"""The ask/tell core that every runner, command and integration drives."""

from __future__ import annotations

import copy
import itertools
import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NoReturn, Self, TypeAlias

import numpy as np

from cutline.errors import CutlineError, brief, positive_number, whole_number
from cutline.evidence import Evidence
from cutline.items import MOST_ITEMS, ItemId, Items, checked_ids
from cutline.policies.base import Problem
from cutline.policies.catalogue import DEFAULT_POLICY, Policy, PolicySpec, parse_policy, policy_name
from cutline.policies.uniform import Uniform
from cutline.question import ScaleSpec, ThresholdSpec
from cutline.result import Result
from cutline.study.books import Answer, Books
from cutline.study.ledger import Account, Ledger
from cutline.study.resuming import policy_on_reopening
from cutline.study.scheduler import Scheduler
from cutline.study.settings import Settings
from cutline.study.store import MemoryStore, Store
from cutline.study.tickets import Record, Ticket
from cutline.study.transactions import reads, writes, writes_idempotently
from cutline.verdicts import Spending

LONGEST_NOTE = 100_000
_PAGE = 10_000
# A ticket or an item, a value, a note.
_Row: TypeAlias = tuple[Any, Any, str | None]


class Study:
    """Hands out tickets for the measurements most worth making, and takes their values back.

    Args:
        items: distinct ids, strings or integers.
        threshold: the line, or a band `(low, high)`.
        budget: how many measurements may be made in all.
        scale: `"binary"`, a range `(low, high)`, or `"real"`.
        policy: a name, an object from `cutline.policies`, or `index(n, mean, variance, threshold)`.
        seed: fixes the order among ties.
        storage: a SQLite path or a PostgreSQL URL. The study is created there, or resumed.
        name: tells studies in one storage apart.
        tolerance: this close to the threshold, either side is right.
        confidence: the level of the intervals and of `settled`.
        strict: bound the chance of any wrong settled verdict, not just their expected share.
        until: `"settled"` spends only on items that are not settled, and ends when none is left.
        max_per_item: the most values to gather for one item.
        failure_value: count a failed measurement as this value.

    A study may be used from several threads.
    """

    def __init__(
        self,
        items: Iterable[ItemId],
        *,
        threshold: ThresholdSpec,
        budget: int,
        scale: ScaleSpec = "binary",
        policy: PolicySpec = DEFAULT_POLICY,
        seed: int = 0,
        storage: str | os.PathLike[str] | None = None,
        name: str = "default",
        tolerance: float = 0.0,
        confidence: float = 0.95,
        strict: bool = False,
        until: Literal["budget", "settled"] = "budget",
        max_per_item: int | None = None,
        failure_value: float | None = None,
    ) -> None:
        ids = checked_ids(items)
        if not ids:
            raise CutlineError("There are no items. Give at least one id.")
        chosen = parse_policy(policy)
        settings = Settings.parse(
            {
                "threshold": threshold,
                "scale": scale,
                "tolerance": tolerance,
                "policy": policy_name(chosen),
                "seed": seed,
                "confidence": confidence,
                "strict": strict,
                "until": until,
                "max_per_item": max_per_item,
                "failure_value": failure_value,
            }
        )
        account = Account(whole_number("budget", budget), settings.question.scale.origin)
        chosen.prepared(Problem(settings.question, len(ids), account.budget))
        ledger = Ledger(settings, "t" + secrets.token_hex(4), account)
        ledger.extend(ids)
        if storage is None:
            self._attach(MemoryStore(ledger), chosen)
        else:
            from cutline.study.sql.catalogue import create_or_resume

            self._attach(create_or_resume(storage, name, ledger), chosen)

    @classmethod
    def open(
        cls, storage: str | os.PathLike[str], *, name: str = "default", policy: PolicySpec | None = None
    ) -> Self:
        """Open a stored study, with its settings. Only a user's own `policy` must be given again."""
        study = cls._open_without_asking(storage, name)
        study._attach(study._books.store, policy_on_reopening(study._ledger.settings.policy, policy))
        return study

    @classmethod
    def _open_without_asking(cls, storage: str | os.PathLike[str], name: str) -> Self:
        """For work that issues no tickets, and so needs no policy."""
        from cutline.study.sql.catalogue import open_study

        study = cls.__new__(cls)
        study._attach(open_study(storage, name), Uniform())
        study._account()
        return study

    def _attach(self, store: Store, policy: Policy) -> None:
        self._books = Books(store)
        self._ledger = store.ledger
        self._scheduler = Scheduler(store.ledger, policy)

    @writes
    def ask(self, n: int = 1, *, lease: float | None = None) -> list[Ticket]:
        """Return `n` tickets; fewer only if the budget or a rule of the study prevents it.

        A ticket that is not answered within `lease` seconds expires, and its budget is offered again.
        """
        if type(n) is not int or n < 0:
            n = whole_number("n", n, least=0)
        seconds = None if lease is None else positive_number("lease", lease)
        books, scheduler, account = self._books, self._scheduler, self._ledger.account
        records: list[Record] = []
        now = time.time()
        if account.pending:
            books.give_back(books.store.open_records(due_by=now), "expired")
        n = min(n, account.remaining)
        if n == 0:
            return []
        scheduler.prepare(n)
        deadline = None if seconds is None else now + seconds
        try:
            while len(records) < n and (position := scheduler.peek()) is not None:
                records.append(books.issue(position, now, deadline))
        except BaseException:
            # A user's policy may raise, or Ctrl-C come, part of the way through.
            books.store.put(records)
            books.give_back(records, "released")
            raise
        books.store.put(records)
        return [books.ticket(record) for record in records]

    def tell(self, ticket: Ticket | str, value: Any, *, note: str | None = None) -> None:
        """Report a ticket's value. None or NaN is a failed measurement. Telling it again changes nothing."""
        self._tell([(ticket, value, None if note is None else _note(note))])

    def tell_many(self, results: Iterable[Sequence[Any]]) -> int:
        """Report `(ticket, value)` or `(ticket, value, note)` rows: all of them, or on an error none.

        Returns how many were not already known.
        """
        return self._tell(_rows(results, "ticket"))

    @writes_idempotently
    def _tell(self, rows: list[_Row]) -> int:
        return self._books.answer(self._answers(self._books.find([row[0] for row in rows]), rows))

    def _answers(self, records: list[Record], rows: list[_Row]) -> list[Answer]:
        read, items = self._ledger.settings.question.scale.read, self._ledger.items
        return [
            Answer(record, read(value, items[record.position]), note)
            for record, (_, value, note) in zip(records, rows, strict=True)
        ]

    def fail(self, ticket: Ticket | str, reason: object = None) -> None:
        """Report that a measurement was paid for but gave no value."""
        self.tell_many([(ticket, None, reason)])

    @writes_idempotently
    def release(self, *tickets: Ticket | str) -> None:
        """Hand back tickets that were never measured; their budget can be spent again."""
        records = self._books.find(tickets)
        for record in records:
            if record.state not in ("open", "released", "expired"):
                raise CutlineError(
                    f"Ticket {self._books.ticket(record).id} is {record.state}, so it was spent and "
                    "can't be released. To take back a value, retract it."
                )
        self._books.give_back(records, "released")

    @writes_idempotently
    def renew(self, *tickets: Ticket | str, lease: float) -> None:
        """Let those of these tickets that are still open live for `lease` seconds from now."""
        seconds = positive_number("lease", lease)
        records = [record for record in self._books.find(tickets) if record.state == "open"]
        for record in records:
            record.deadline = time.time() + seconds
        self._books.store.put(records)

    @writes
    def retract(self, *tickets: Ticket | str) -> None:
        """Take back results. They stay spent and in the history; a ticket may then be told another value."""
        records = self._books.find(tickets)
        for record in records:
            if record.state in ("open", "released", "expired"):
                raise CutlineError(f"Ticket {self._books.ticket(record).id} has no result to retract.")
        self._books.withdraw(records, "retracted")

    def import_results(self, results: Iterable[Sequence[Any]]) -> None:
        """Add earlier measurements, as `(item, value)` or `(item, value, note)`. They cost no budget."""
        self._import(_rows(results, "item"))

    @writes
    def _import(self, rows: list[_Row]) -> None:
        positions = self._ledger.positions_of(row[0] for row in rows)
        for item, value, _ in rows:
            self._ledger.settings.question.scale.read(value, item)
        self._books.answer(self._answers(self._books.enter(positions, free=True), rows))

    @writes
    def forget(self, items: Iterable[ItemId]) -> None:
        """Let items start afresh, as after a repair. The history keeps their old results."""
        books = self._books
        for position in self._ledger.positions_of(items):
            records = books.store.records_of(position)
            books.give_back(records, "released")
            books.withdraw(records, "forgotten")
            self._ledger.streak[position] = 0
            books.touch(position)

    @writes
    def add_items(self, items: Iterable[ItemId]) -> None:
        """Add those of these items that the study doesn't have yet."""
        ids = checked_ids(items)
        new = [item for item in ids if item not in self._ledger.positions]
        if len(self._ledger.items) + len(new) > MOST_ITEMS:
            raise CutlineError(f"That would pass the limit of {MOST_ITEMS:,} items. Split the study.")
        for position in self._ledger.extend(new):
            self._books.touch(position)

    def pause(self, items: Iterable[ItemId]) -> None:
        """Stop handing out tickets for these items. Their evidence stays."""
        self._set_paused(items, True)

    def resume(self, items: Iterable[ItemId]) -> None:
        """Take up items again that were paused, or set aside for failing."""
        self._set_paused(items, False)

    @writes
    def _set_paused(self, items: Iterable[ItemId], paused: bool) -> None:
        ledger = self._ledger
        for position in ledger.positions_of(items):
            if ledger.paused[position] != paused or ledger.streak[position]:
                ledger.paused[position], ledger.streak[position] = paused, 0
                self._books.touch(position)

    @writes
    def add_budget(self, extra: int) -> None:
        """Raise the budget by `extra` measurements."""
        extra = whole_number("extra", extra)
        self._ledger.account.budget = whole_number("budget", self._ledger.account.budget + extra)

    @property
    @reads
    def items(self) -> list[ItemId]:
        return list(self._ledger.items)

    @property
    def budget(self) -> int:
        return self._account().budget

    @property
    def spent(self) -> int:
        """Tickets that came back, with a value or as a failure."""
        return self._account().spent

    @property
    def pending(self) -> int:
        """Tickets that are out."""
        return self._account().pending

    @property
    def remaining(self) -> int:
        """The budget that is neither spent nor out."""
        return self._account().remaining

    @reads
    def _account(self) -> Account:
        return copy.copy(self._ledger.account)

    @property
    @reads
    def done(self) -> bool:
        """Whether no ticket is out, and none can be issued."""
        account = self._ledger.account
        if account.pending or not account.remaining:
            return not account.pending
        self._scheduler.prepare(0)
        return self._scheduler.peek() is None

    @reads
    def open_tickets(self) -> list[Ticket]:
        return [self._books.ticket(record) for record in self._books.store.open_records()]

    @reads
    def _deadlines(self) -> list[float]:
        """When each lease ends."""
        return [record.deadline or 0.0 for record in self._books.store.open_records(due_by=math.inf)]

    def history(self) -> Iterator[dict[str, Any]]:
        """Every ticket in order of issue, as plain records that pandas and Polars accept."""
        serials = range(1, self._account().next_serial)
        pages = (self._page(serials[start : start + _PAGE]) for start in range(0, len(serials), _PAGE))
        for record in itertools.chain.from_iterable(pages):
            ticket = self._books.ticket(record)
            yield {
                "ticket": ticket.id,
                "item": ticket.item,
                "repeat": record.repeat,
                "state": record.state,
                "value": record.value,
                "note": record.note,
                "late": record.late,
                "free": record.free,
                "time": datetime.fromtimestamp(record.time, UTC).isoformat(timespec="seconds"),
            }

    @reads
    def _page(self, serials: range) -> list[Record]:
        return list(self._books.store.get(serials).values())

    def result(self) -> Result:
        """The verdicts on what is known now. Calling it never changes what is asked next."""
        settings = self._ledger.settings
        items, evidence, spending = self._snapshot()
        return Result(
            Items(items), settings.question, evidence, spending, settings.guarantee, settings.policy
        )

    @reads
    def _snapshot(self) -> tuple[list[ItemId], Evidence, Spending]:
        ledger, account = self._ledger, self._ledger.account
        spending = Spending(
            budget=account.budget,
            spent=account.spent,
            out=np.array(ledger.out, np.int64),
            failed=np.array(ledger.failed, np.int64),
            set_aside=[
                ledger.items[position]
                for position in np.flatnonzero(ledger.streak).tolist()
                if ledger.is_set_aside(position)
            ],
        )
        return list(ledger.items), ledger.evidence(), spending

    def close(self) -> None:
        """Let go of the storage. Nothing is lost without this."""
        self._books.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise CutlineError("A study can't be sent to another process. Give it storage, and open it there.")

    def __repr__(self) -> str:
        account = self._ledger.account
        return f"<Study of {len(self._ledger.items):,} items, {account.spent:,} of {account.budget:,} spent>"


def _rows(results: Iterable[Sequence[Any]], key: str) -> list[_Row]:
    rows = []
    for row in results.items() if isinstance(results, dict) else results:
        if not isinstance(row, (tuple, list)) or isinstance(row, Ticket) or len(row) not in (2, 3):
            raise CutlineError(f"A result is ({key}, value) or ({key}, value, note), not {brief(row)}.")
        rows.append((row[0], row[1], None if len(row) == 2 or row[2] is None else _note(row[2])))
    return rows


def _note(given: object) -> str:
    note = str(given)
    if len(note) > LONGEST_NOTE:
        raise CutlineError(f"A note of {len(note):,} characters is past the limit of {LONGEST_NOTE:,}.")
    return note
