"""Reading what a call returned or raised into an outcome for each of its tickets."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Set, Sized
from typing import Any, NamedTuple, TypeAlias

from cutline.errors import CutlineError, brief
from cutline.items.costs import checked_amount
from cutline.masking import masked
from cutline.runners.call_errors import LONGEST_REASON, describe
from cutline.storage.settings import Settings
from cutline.storage.tickets import LONGEST_NOTE, Value
from cutline.study import Measurement, Ticket
from cutline.study.answers import Told, read_value
from cutline.wording import without_middle


class Outcome(NamedTuple):
    """No `value` means that the measurement failed, for `reason`.

    Attributes:
        error: the exception behind a failure, if there was one; or what is wrong with a value's cost.
        uncounted: the failure says nothing about the item, so it never counts as `failure_value`.
        fatal: the run ends with `error`, once this is stored.
    """

    value: Value
    note: str | None = None
    cost: float | None = None
    reason: str = ""
    error: BaseException | None = None
    uncounted: bool = False
    fatal: bool = False


Ended: TypeAlias = tuple[Ticket, Outcome]


def last_failure(ticket: Ticket, outcome: Outcome) -> str:
    system = "" if ticket.system is None else f" with system {brief(ticket.system)}"
    return f"The last, on item {brief(ticket.item)}{system}: {outcome.reason.rstrip('.')}."


def failures(error: BaseException, tickets: int) -> list[Outcome]:
    """The outcomes of a call that raised or timed out. In a batch, no one ticket is blamed for that."""
    return [Outcome(None, reason=describe(error), error=error, uncounted=tickets > 1)] * tickets


def note_of(outcome: Outcome) -> str | None:
    """A failure's reason comes first. A note that is too long loses its middle, so that the value is kept."""
    note = outcome.note
    if outcome.value is None:
        note = f"{outcome.reason}\n{note}" if note else outcome.reason
    if note is not None and len(note) > LONGEST_NOTE:
        return without_middle(masked(note), LONGEST_NOTE // 2 - 30)
    return note


def read_one(settings: Settings, ticket: Ticket, returned: Any, *, in_batch: bool = False) -> Outcome:
    """A value that the study can't take ends the run, unless it is one entry of a batch."""
    if not isinstance(returned, Measurement):
        return _read_value(settings, ticket, returned, in_batch)
    outcome = _read_value(settings, ticket, returned.value, in_batch)
    if returned.note is not None:
        outcome = outcome._replace(note="\n".join(filter(None, [outcome.note, str(returned.note)])))
    if returned.cost is None:
        return outcome
    try:
        name = f"The cost of a call on item {brief(ticket.item)}"
        return outcome._replace(cost=checked_amount(name, returned.cost, least=0.0))
    except CutlineError as error:
        # The budget can't be kept without true costs, but this value has been paid for.
        kept = CutlineError(f"{error} The call's result was kept, at its expected cost.")
        return outcome._replace(error=kept, fatal=True)


def _read_value(settings: Settings, ticket: Ticket, returned: Any, in_batch: bool) -> Outcome:
    try:
        value = read_value(settings, returned, ticket.item)
    except CutlineError as error:
        if isinstance(returned, BaseException):
            return failures(returned, 1)[0]
        return _refusal(error, returned)._replace(fatal=not in_batch)
    return Outcome(None, reason=f"it gave {_shown(returned)}") if value is None else Outcome(value)


def _shown(missing: object) -> str:
    return "no values" if isinstance(missing, Sized) else str(missing)


def _refusal(error: CutlineError, returned: Any) -> Outcome:
    """The outcome of a value that the study can't take. It was paid for, so the note keeps it."""
    if inspect.iscoroutine(returned):
        returned.close()
        raise CutlineError(
            "measure returned a coroutine. Define it with `async def`, or use `await aclassify(...)`."
        ) from None
    whole = returned.tolist() if hasattr(returned, "tolist") else returned
    if masked(shown := repr(whole)) != shown:
        error = CutlineError(str(error).replace(brief(returned), masked(shown)[:LONGEST_REASON]))
    return Outcome(None, f"It gave {shown}", None, describe(error), error, uncounted=True, fatal=True)


def read_batch(settings: Settings, tickets: list[Ticket], returned: Any) -> list[Outcome]:
    if returned is None:
        return [Outcome(None, reason="it gave None")] * len(tickets)
    is_list = (
        isinstance(returned, Sized)
        and not isinstance(returned, (str, bytes, Mapping, Set))
        and getattr(returned, "ndim", 1) > 0
        and not hasattr(returned, "columns")
    )
    if is_list and len(returned) == len(tickets):
        return [read_one(settings, *pair, in_batch=True) for pair in zip(tickets, returned, strict=True)]
    got = f"a list of {len(returned):,}" if is_list else brief(returned)
    error = CutlineError(
        f"measure was given a batch of {len(tickets):,} and returned {got}. Return a list with a value or a "
        "Measurement for each item, in order, and None for one that failed."
    )
    first = _refusal(error, returned)
    return [first, *[first._replace(note=None)] * (len(tickets) - 1)]


def told(results: list[Ended]) -> list[Told]:
    """The outcomes of one call, as a study takes them."""
    # When several tickets fail together no one item is to blame, so none comes nearer being set aside.
    blameless = len(results) > 1 and all(outcome.value is None for _, outcome in results)
    rows: list[Told] = []
    for ticket, outcome in results:
        note = None if outcome.value is not None and outcome.note is None else note_of(outcome)
        rows.append((ticket, outcome.value, note, outcome.cost, None, blameless, outcome.uncounted))
    return rows
