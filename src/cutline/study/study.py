"""A study as users see it, which every runner, command and integration drives too."""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NoReturn, Self

from cutline.errors import CutlineError, brief, positive_number, whole_number
from cutline.items import ItemId
from cutline.items.costs import CostsSpec
from cutline.policies.base import Problem
from cutline.policies.catalogue import PolicySpec, check_aim, parse_policy, policy_name
from cutline.policies.uniform import Uniform
from cutline.question import ThresholdSpec
from cutline.results.earlier import EarlierSpec
from cutline.results.result import Result
from cutline.scales import ScaleSpec
from cutline.storage.settings import Settings
from cutline.storage.state import Totals
from cutline.storage.store import MemoryStore
from cutline.storage.tickets import UNSPENT, Answer, Record, Ticket
from cutline.study.answers import checked_rows, read_answer, system_number
from cutline.study.contradictions import refuse_contradictions
from cutline.study.core import Core
from cutline.study.history import history_rows
from cutline.study.resuming import policy_on_reopening, resume
from cutline.study.snapshots import result_of
from cutline.study.starting import first_state, item_table
from cutline.study.transactions import HasCore, reads, writes, writes_idempotently
from cutline.wording import amount_text

_PAGE = 10_000


class Study(HasCore):
    """Hands out tickets for the measurements most worth making, and takes their values back.

        study = Study(items, threshold=0.8, budget=2000)
        while tickets := study.ask(10):
            for ticket in tickets:
                study.tell(ticket, measure(ticket.item))
        study.result().above

    `items` are distinct strings or integers, and `budget` is how many tickets may be spent in all.
    Most studies need no more than that. The other keywords come in five groups.

    The question:
        threshold: the line, or a band `(low, high)`. Within `tolerance` of it, either side is right.
        top, bottom: in place of a threshold, how many of the highest or lowest items are wanted.
        find, precision: end once `select` has this many items, of which that share (0.95) is right.
        aim: `"overall"` spends on the mean of all the items. A threshold is then optional: the study ends
            once that mean is settled on one side of it.

    The values:
        scale: `"binary"`, a range `(low, high)`, `"real"`, or `"positive"` for the median of times or sizes.
        samples: how many values one ticket brings.
        failure_value: count a failed measurement as this value.
        weigh_raters: judge what is true, weighing each answer by how reliable its rater proves to be.
        exact: one value is the truth, so an item is measured once and the others are predicted. A list of
            names says so of those raters only, whose answers then calibrate the rest.
        systems: two names, such as `("old", "new")`. Each ticket is for one of them, and an item's mean is
            the second's less the first's; on scale `"positive"`, their ratio.
        lower_is_better: which way is better between systems. By default lower on `"positive"`, else higher.

    What is known beforehand:
        features: a mapping of columns, or a frame, with rows in the order of the items.
        earlier: the result of a study of such items, or a list of them, oldest first. Ids are matched.
        costs: what one ticket is expected to cost: in the order of the items, by id, or one guess for all.
            The budget is then in their unit. With `systems`, it may be a mapping from each to its costs.

    Proof, and when to stop:
        confidence: the level of the intervals and of `settled`.
        guarantee: with `exact`, end once `above` is proved to have, say, `{"precision": 0.9, "recall": 0.9}`,
            or the verdicts an `{"accuracy": 0.95}`.
        strict: bound the chance of any wrong settled verdict, not just their expected share.
        until: `"settled"` spends only on items that are not settled, and ends when none is left.
        max_per_item: the most values to gather for one item.

    How it runs:
        policy: a name, an object from `cutline.policies`, `index(n, mean, variance, threshold)` or
            `choose(state)`. `seed` fixes the order among ties, and a policy's own draws.
        storage, name: a SQLite path or a PostgreSQL URL, where the study of that name is created or resumed.

    A study may be used from several threads.
    """

    def __init__(
        self,
        items: Iterable[ItemId],
        *,
        budget: float,
        # The question
        threshold: ThresholdSpec | None = None,
        tolerance: float = Settings.tolerance,
        top: int | None = None,
        bottom: int | None = None,
        find: int | None = None,
        precision: float | None = None,
        aim: Literal["items", "overall"] = Settings.aim,
        # The values
        scale: ScaleSpec = Settings.scale,
        samples: int = Settings.samples,
        failure_value: float | None = None,
        weigh_raters: bool = False,
        exact: bool | Sequence[str] = False,
        systems: Sequence[str] | None = None,
        lower_is_better: bool | None = None,
        # What is known beforehand
        features: Any = None,
        earlier: EarlierSpec | None = None,
        costs: CostsSpec | None = None,
        # Proof, and when to stop
        confidence: float = Settings.confidence,
        guarantee: Mapping[str, float] | None = None,
        strict: bool = False,
        until: Literal["budget", "settled"] = Settings.until,
        max_per_item: int | None = None,
        # How it runs
        policy: PolicySpec = Settings.policy,
        seed: int = Settings.seed,
        storage: str | os.PathLike[str] | None = None,
        name: str = "default",
    ) -> None:
        chosen = parse_policy(policy)
        settings = Settings.among(locals() | {"policy": policy_name(chosen)})
        state = first_state(settings, item_table(items, settings, costs, features, earlier), budget)
        check_aim(chosen, settings.question, settings.goal)
        chosen.prepared(Problem(settings.question, len(state.items), state.totals.budget))
        if storage is None:
            self._core = Core(MemoryStore(state), chosen)
        else:
            from cutline.storage.sql.opening import open_or_create

            store = open_or_create(storage, name, state)
            self._core = Core(store, chosen)
            try:
                resume(self, f"The study {brief(name)} in {store.label}", state, items)
            except BaseException:
                self.close()
                raise

    @classmethod
    def open(
        cls, storage: str | os.PathLike[str], *, name: str = "default", policy: PolicySpec | None = None
    ) -> Self:
        """Open a stored study, with its settings. Only a user's own `policy` must be given again."""
        store, study = open_without_policy(storage, name)._core.store, cls.__new__(cls)
        study._core = Core(store, policy_on_reopening(store.state.settings.policy, policy))
        return study

    @writes
    def ask(self, n: int = 1, *, lease: float | None = None, rater: str | None = None) -> list[Ticket]:
        """Return `n` tickets; fewer only if the budget or a rule of the study prevents it.

        A ticket that is not answered within `lease` seconds expires, and its budget is offered again.
        A `rater` gets no item twice, in this call or over the whole study.
        """
        if type(n) is not int or n < 0:
            n = whole_number("n", n, least=0)
        core, seconds = self._core, None if lease is None else positive_number("lease", lease)
        records = core.ask(n, seconds) if rater is None else core.ask_raters(n, [rater], seconds)
        return list(map(core.ticket, records))

    @writes_idempotently
    def tell(
        self,
        ticket: Ticket | str,
        value: Any,
        *,
        note: str | None = None,
        cost: float | None = None,
        rater: str | None = None,
    ) -> None:
        """Report a ticket's value, or a list of up to `samples` values. Telling it again changes nothing.

        None or NaN is a failed measurement. `cost` is what it really cost, and `rater` who gave it.
        On an error nothing is stored, and the ticket can be told again.
        """
        core = self._core
        (record,) = core.store.get((core.serial_of(ticket),))
        core.answer([read_answer(core.state, record, value, note, cost, rater)])

    def tell_many(self, results: Iterable[Sequence[Any]]) -> int:
        """Report rows of `(ticket, value[, note[, cost[, rater]]])`: all of them, or on an error none.

        Returns how many were not already known.
        """
        return self._tell(checked_rows(results, "ticket"))

    @writes_idempotently
    def _tell(self, rows: list[Sequence[Any]]) -> int:
        core = self._core
        records = core.find(row[0] for row in rows)
        return core.answer(
            [read_answer(core.state, each, *row[1:]) for each, row in zip(records, rows, strict=True)]
        )

    def fail(self, ticket: Ticket | str, reason: object = None, *, cost: float | None = None) -> None:
        """Report that a measurement was paid for but gave no value."""
        self.tell(ticket, None, note=None if reason is None else str(reason), cost=cost)

    @writes_idempotently
    def release(self, *tickets: Ticket | str) -> None:
        """Hand back tickets that were never measured; their budget can be spent again."""
        self._core.give_back(self._core.find_unspent(tickets, "released"), "released")

    @writes_idempotently
    def skip(self, *tickets: Ticket | str) -> None:
        """Report that a rater can't answer. It costs nothing, and they aren't offered the item again.

        If a ticket has no rater, its item is paused.
        """
        self._core.skip(self._core.find_unspent(tickets, "skipped"))

    @writes_idempotently
    def renew(self, *tickets: Ticket | str, lease: float) -> None:
        """Let those of these tickets that are still open live for `lease` seconds from now."""
        seconds = positive_number("lease", lease)
        records = [record for record in self._core.find(tickets) if record.state == "open"]
        for record in records:
            record.deadline = time.time() + seconds
        self._core.store.put(records)

    @writes
    def retract(self, *tickets: Ticket | str, rater: str | None = None) -> None:
        """Take back these results, and all of a rater's.

        They stay spent and in the history. A ticket may then be told another value.
        """
        records = self._core.find(tickets)
        for record in records:
            if record.state in UNSPENT:
                raise CutlineError(f"Ticket {self._core.ticket(record).id} has no result to retract.")
        if rater is not None:
            records += self._core.results_of(rater)
        self._core.withdraw({record.serial: record for record in records}.values(), "retracted")

    def import_results(self, results: Iterable[Sequence[Any]], *, system: str | None = None) -> None:
        """Add earlier measurements, as `(item, value[, note[, cost[, rater]]])`. They cost no budget.

        In a study of two systems, `system` names the one that they are of.
        """
        self._import(checked_rows(results, "item"), system)

    @writes
    def _import(self, rows: list[Sequence[Any]], system: str | None) -> None:
        core, state = self._core, self._core.state
        positions = state.items.positions_of(row[0] for row in rows)
        # Read on stand-ins first, so that a bad row opens no ticket.
        number = system_number(state.settings, system)
        stand_ins = (Record(0, position, 0, "open", 0.0, system=number) for position in positions)
        answers = [read_answer(state, each, *row[1:]) for each, row in zip(stand_ins, rows, strict=True)]
        if state.settings.exact:
            refuse_contradictions(core.store, answers)
        records = core.open_for(positions, free=True, system=system)
        core.answer([Answer(record, *answer[1:]) for record, answer in zip(records, answers, strict=True)])

    @writes
    def forget(self, items: Iterable[ItemId]) -> None:
        """Let items start afresh, as after a repair. The history keeps their old results."""
        for position in self._core.state.items.positions_of(items):
            self._core.forget(position)

    @writes
    def add_items(
        self,
        items: Iterable[ItemId],
        *,
        costs: CostsSpec | None = None,
        features: Any = None,
        earlier: EarlierSpec | None = None,
    ) -> None:
        """Add those of these items that the study doesn't have yet.

        In a study with costs they need `costs`, unless it has one guess for all. Features that
        are left out are unknown. `earlier` is what the study was started with.
        """
        self._core.add_items(item_table(items, self._core.state.settings, costs, features, earlier))

    @writes
    def pause(self, items: Iterable[ItemId]) -> None:
        """Stop handing out tickets for these items. Their evidence stays."""
        for position in self._core.state.items.positions_of(items):
            self._core.set_paused(position, True)

    @writes
    def resume(self, items: Iterable[ItemId]) -> None:
        """Take up items again that were paused, or set aside for failing."""
        for position in self._core.state.items.positions_of(items):
            self._core.set_paused(position, False)

    @writes
    def add_budget(self, extra: float) -> None:
        """Raise the budget by `extra`, in its own unit."""
        totals = self._core.state.totals
        budget = totals.budget + totals.counted("extra", extra)
        totals.counted("budget", totals.amount(budget))
        totals.budget = budget

    @property
    @reads
    def items(self) -> list[ItemId]:
        return list(self._core.state.items.ids)

    @property
    def threshold(self) -> float | tuple[float, ...] | None:
        """The line, or a band `(low, high)`. None with `top` or `bottom`."""
        return self._core.state.settings.question.given_threshold

    @property
    def scale(self) -> ScaleSpec:
        """`"binary"`, a range `(low, high)`, or `"real"`."""
        scale = self._core.state.settings.scale
        return scale if isinstance(scale, str) else tuple(scale)

    @property
    def systems(self) -> tuple[str, ...] | None:
        """The names of the two systems that are compared, if there are two."""
        systems = self._core.state.settings.systems
        return tuple(systems) if systems else None

    @property
    def samples(self) -> int:
        """How many values one ticket brings."""
        return self._core.state.settings.samples

    @property
    def budget(self) -> float:
        """A whole number of tickets; or in a study with costs, an amount in their unit."""
        totals = self._totals()
        return totals.amount(totals.budget)

    @property
    def spent(self) -> float:
        """The budget that went on tickets that came back, with a value or as a failure."""
        totals = self._totals()
        return totals.amount(totals.spent)

    @property
    def pending(self) -> int:
        """How many tickets are out."""
        return self._totals().pending

    @property
    def remaining(self) -> float:
        """The budget that is neither spent nor held by tickets that are out."""
        totals = self._totals()
        return totals.amount(totals.remaining)

    @reads
    def _totals(self) -> Totals:
        return copy.copy(self._core.state.totals)

    @property
    @reads
    def done(self) -> bool:
        """Whether no ticket is out, and none can be issued."""
        totals, scheduler = self._core.state.totals, self._core.scheduler
        if totals.pending or not totals.remaining:
            return not totals.pending
        scheduler.prepare(scheduler.fit_for(0), 0)
        return scheduler.first() is None

    @reads
    def open_tickets(self) -> list[Ticket]:
        return [self._core.ticket(record) for record in self._core.store.open_records()]

    def history(self) -> Iterator[dict[str, Any]]:
        """Every ticket in order of issue, as plain records that pandas and Polars accept."""
        serials = range(1, self._totals().next_serial)
        for start in range(0, len(serials), _PAGE):
            yield from history_rows(self, serials[start : start + _PAGE])

    def result(self) -> Result:
        """The verdicts on what is known now. Calling it never changes what is asked next."""
        return result_of(self)

    def close(self) -> None:
        """Let go of the storage. Nothing is lost without this."""
        self._core.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise CutlineError("A study can't be sent to another process. Give it storage, and open it there.")

    def __repr__(self) -> str:
        items, totals = self._core.state.items, self._core.state.totals
        spent, budget = (amount_text(totals.amount(each)) for each in (totals.spent, totals.budget))
        return f"<Study of {len(items):,} items, {spent} of {budget} spent>"


def open_without_policy(storage: str | os.PathLike[str], name: str) -> Study:
    """For work that issues no tickets, and so can do without a user's own policy."""
    from cutline.storage.sql.opening import open_study

    study = Study.__new__(Study)
    study._core = Core(open_study(storage, name), Uniform())
    study._totals()
    return study


def stored_result(storage: str | os.PathLike[str], name: str) -> Result:
    with open_without_policy(storage, name) as study:
        return study.result()
