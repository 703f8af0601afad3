"""Which tests a session runs, and in what order."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator

from cutline.errors import CutlineError
from cutline.integrations._flaky.nights import study_for
from cutline.integrations._flaky.options import Options
from cutline.integrations._flaky.tally import Outcome, Tally
from cutline.result import Result
from cutline.study import Ticket, ask_for
from cutline.verdicts import Verdict

# Each round rebuilds the fixtures of modules and classes; more rounds than this save few errors.
ROUNDS = 10
# A test is broken, whatever its past, once one on the line would fail as often in a row this rarely.
_CHANCE_OF_A_FALSE_BREAK = 1e-5


class Rounds:
    """Spends one session's budget in rounds, each in the order of collection."""

    def __init__(self, options: Options, tests: dict[str, Tally]) -> None:
        self.spent = 0
        self._options, self._tests = options, tests
        self._study = study_for(options, list(tests))
        self._queue: deque[Ticket] = deque()
        self._out = 0
        self._failures_to_break = math.ceil(math.log(_CHANCE_OF_A_FALSE_BREAK, 1 - options.threshold))
        self._trusted: list[Tally] = []

    def __iter__(self) -> Iterator[tuple[Ticket, Ticket | None]]:
        """Each ticket with the next, which pytest must know to tear fixtures down. Record each in turn."""
        self._enqueue(self._opening())
        ticket = self._take()
        while ticket is not None:
            following = self._take()
            yield ticket, following
            # A skip at the very end gives back budget.
            ticket = following or self._take()

    def _opening(self) -> list[Ticket]:
        """Run every test once, since any may have been broken or marked to be skipped since last time.

        If the budget is too small for that, run those that would fail the session on their past alone.
        """
        result, budget = self._study.result(), self._options.budget
        known = [verdict for verdict in result if verdict.n and verdict.item in self._tests]
        self._trusted = [self._tests[str(verdict.item)] for verdict in known if not self._is_low(verdict)]
        if budget >= len(self._tests):
            return ask_for(self._study, self._tests)
        return ask_for(self._study, [verdict.item for verdict in known if self._is_low(verdict)][:budget])

    def _next_round(self) -> list[Ticket]:
        budget = self._options.budget
        left = budget - self.spent - self._out
        # A long clean past would keep the policy from ever looking again at a test that has just broken.
        doubted = [
            test.id
            for test in self._trusted
            if test.failed and not test.passed and not test.left_out
            for _ in range(min(self._failures_to_break - test.failed, 2 * test.failed))
        ][:left]
        # The rounds double at first, while there is little to choose by.
        size = min(max(self.spent, len(self._tests)), math.ceil(budget / ROUNDS), left - len(doubted))
        return ask_for(self._study, doubted) + self._study.ask(size)

    def _enqueue(self, tickets: list[Ticket]) -> None:
        if any(ticket.item not in self._tests for ticket in tickets):
            raise CutlineError("Another session is using this study. Give each its own --cutline-study.")
        self._out += len(tickets)
        self._queue += sorted(tickets, key=lambda ticket: self._tests[str(ticket.item)].place)

    def _take(self) -> Ticket | None:
        while True:
            if not self._queue:
                self._enqueue(self._next_round())
            if not self._queue:
                return None
            ticket = self._queue.popleft()
            if not self._tests[str(ticket.item)].left_out:
                return ticket
            self.record(ticket, "skipped")

    def record(self, ticket: Ticket, outcome: Outcome) -> None:
        self._out -= 1
        if outcome != "skipped":
            self._study.tell(ticket, outcome == "passed")
            self.spent += 1
            return
        self._study.release(ticket)
        if self._tests[str(ticket.item)].left_out:
            self._study.pause([ticket.item])

    def finish(self) -> Result:
        """Give back the tickets that were not run, and let go of the study."""
        with self._study as study:
            study.release(*study.open_tickets())
            return study.result()

    def is_below(self, verdict: Verdict) -> bool:
        test = self._tests[str(verdict.item)]
        if test.skipped and not test.runs:
            return False
        return self._is_low(verdict) or (test.failed >= self._failures_to_break and not test.passed)

    def _is_low(self, verdict: Verdict) -> bool:
        """A few clean runs can't prove a high pass rate, but they are no reason to fail a test."""
        return verdict.side == "below" and verdict.mean is not None and verdict.mean < self._options.threshold
