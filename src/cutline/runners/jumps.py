"""Halting a live run whose values jump, and keeping those values out of the verdicts."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from datetime import datetime

from cutline.errors import Halted
from cutline.items import ItemId
from cutline.items.costs import COST, costs_vary
from cutline.items.features import has_features
from cutline.model.jumps import JumpTest
from cutline.storage.tickets import Record, Value
from cutline.study import Driver, Ticket, writes
from cutline.wording import counted

_LEFT_OUT = "jump"
# This many of an earlier run's first values say well enough what is usual.
_MOST_FIRSTS = 2000


class JumpWatch:
    """The order in which calls end may depend on their values, so tickets are tested in order of issue."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._items = driver, driver.items
        settings, question, totals = driver.settings, driver.settings.question, driver.totals
        # Where no line is given for the values themselves, the first one serves to tell high from low.
        is_given = not (question.is_learned or settings.systems)
        self._lines = (0.5,) if settings.value_scale.is_yes_no else question.edges if is_given else None
        systems: Sequence[str | None] = settings.systems or [None]
        self._tests = {name: [JumpTest(len(self._items)) for _ in self._lines or [None]] for name in systems}
        is_chosen = has_features(self._items) or (totals.has_costs and costs_vary(self._items.columns[COST]))
        self._typical = 0 if is_chosen else totals.given_items
        self._waiting: deque[Ticket] = deque()
        self._ended: dict[Ticket, Value] = {}
        self._own: list[Ticket] = []
        self._recalled: set[ItemId] | None = set() if totals.values else None
        self._first_serial = totals.next_serial
        self.jump: tuple[int, bool] | None = None

    def expect(self, tickets: Iterable[Ticket]) -> None:
        self._waiting += tickets

    def see(self, ticket: Ticket, value: Value) -> None:
        self._ended[ticket] = value
        while self.jump is None and self._waiting and self._waiting[0] in self._ended:
            ticket = self._waiting.popleft()
            if (value := self._ended.pop(ticket)) is not None:
                self._test(ticket, [value] if isinstance(value, float) else value.tolist())

    def _test(self, ticket: Ticket, values: list[float]) -> None:
        self._lines = self._lines or (values[0],)
        if self._recalled is not None and ticket.item not in self._recalled:
            self._recall(ticket.item, self._recalled)
        is_typical = self._items.positions[ticket.item] < self._typical
        for test, line in zip(self._tests[ticket.system], self._lines, strict=True):
            self.jump = self.jump or test.add(len(self._own), ticket.item, _share(values, line), is_typical)
        self._own.append(ticket)

    def _recall(self, item: ItemId, recalled: set[ItemId]) -> None:
        """Read what earlier runs measured. Imported values may be of another time, and don't count."""
        driver = self._driver

        def shares(records: list[Record], system: int, line: float) -> list[float]:
            told = (each for each in records if each.state == "told" and each.serial < self._first_serial)
            return [
                _share(each.values, line) for each in told if (each.system or 0) == system and not each.free
            ]

        history = driver.records_of(self._items.positions[item])
        early = [] if recalled else driver.records(range(1, min(self._first_serial, _MOST_FIRSTS)))
        for system, tests in enumerate(self._tests.values()):
            for test, line in zip(tests, self._lines or (), strict=True):
                test.recall(item, shares(history, system, line))
                if not recalled:
                    test.recall_firsts(shares([each for each in early if each.repeat == 0], system, line))
        recalled.add(item)

    def halt(self, start: int, rose: bool) -> Halted:
        """Take this run's values out of the evidence, from the jump on."""
        records = _leave_out(self._driver, [*self._own[start:], *self._ended], rose)
        return Halted(
            f"Halted: {_account(records, rose)} A broken grader, an outage or another model looks like this. "
            "To drop those values, fix the cause and run again. To count them, run again with "
            "accept_jumps=True (--accept-jumps)."
        )


def _share(values: list[float], line: float) -> float:
    return sum(value >= line for value in values) / len(values)


def _account(records: list[Record], rose: bool) -> str:
    began = datetime.fromtimestamp(records[0].time).astimezone().strftime("%H:%M:%S %Z on %Y-%m-%d")
    return (
        f"the values of many items {'rose' if rose else 'fell'} at once, beginning near ticket "
        f"{records[0].serial:,}, at {began}. The {counted(len(records), 'result')} since then are kept in "
        "the history, and count toward no verdict."
    )


@writes
def _leave_out(driver: Driver, tickets: list[Ticket], rose: bool) -> list[Record]:
    records = [record for record in driver.find(tickets) if record.state == "told"]
    driver.put_extra(_LEFT_OUT, [record.serial for record in records])
    account = _account(records, rose)
    driver.withdraw(records, "retracted")
    driver.put_remarks([f"A run halted because {account}"])
    return records


def settle_earlier_jump(driver: Driver, accept: bool) -> None:
    """Count the values that the last run left out after a jump, or else drop them for good."""
    if serials := driver.extra(_LEFT_OUT):
        _settle(driver, serials if accept else [])


@writes
def _settle(driver: Driver, serials: list[int]) -> None:
    driver.reinstate(driver.records(serials))
    driver.put_extra(_LEFT_OUT, [])
