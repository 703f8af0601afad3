"""What an item's next ticket is expected to cost, as the user gave it and as told costs teach it.

An item that has been billed is expected to cost the mean of its bills. Any other is expected to cost what
was given, times the ratio of first bills to given costs among the items that have been billed. Each of two
systems learns this apart.
"""

from __future__ import annotations

import functools

import numpy as np

from cutline.arrays import Floats
from cutline.items import Items
from cutline.items.costs import COST_COLUMNS, LEAST_COST, costs_vary, typical_cost
from cutline.storage.state import Calibration, StudyState
from cutline.storage.tickets import Record
from cutline.wording import amount_text


def expected_cost(state: StudyState, position: int, system: int | None = None) -> float:
    """Only for a study with costs. If it has two systems and none is named, the mean of the two."""
    if system is None and state.settings.systems:
        return (expected_cost(state, position, 0) + expected_cost(state, position, 1)) / 2
    system = system or 0
    bills, billed = state.tallies.bills_of(system)
    if bills[position]:
        return _rounded(billed[position] / bills[position])
    given: float = state.items.columns[COST_COLUMNS[system]].item(position)
    ratio = state.totals.calibrations[system][-1]
    return given if ratio == 1 else _rounded(given * ratio)


def expected_costs(state: StudyState) -> Floats:
    """`expected_cost` for every item."""
    by_system = []
    for system, (*_, ratio) in enumerate(state.totals.calibrations):
        bills, billed = map(np.array, state.tallies.bills_of(system))
        given = state.items.columns[COST_COLUMNS[system]] * ratio
        by_system.append(np.where(bills, billed / np.maximum(bills, 1), given))
    return np.asarray(np.maximum(np.mean(by_system, axis=0), LEAST_COST))


def _rounded(cost: float) -> float:
    """Round to 12 digits, so that the mean of equal bills is exactly that bill."""
    return max(float(f"{cost:.12g}"), LEAST_COST)


def learn_cost(state: StudyState, record: Record, cost: float) -> None:
    """Take a bill in place of the record's own, if any. A bill of 0, as for a cached answer, is left out."""
    position, system, totals = record.position, record.system or 0, state.totals
    bills, billed = state.tallies.bills_of(system)
    is_first = not (bills[position] or record.cost)
    if record.cost and bills[position]:
        bills[position] -= 1
        billed[position] = billed[position] - record.cost if bills[position] else 0.0
    if not cost:
        return
    bills[position] += 1
    billed[position] += cost
    if is_first:
        old, given = Calibration(*totals.calibrations[system]), state.items.columns[COST_COLUMNS[system]]
        new = Calibration(old.items + 1, old.bills + cost, old.guesses + given.item(position), old.ratio)
        # A new ratio ranks every item again, so it is renewed only when the billed items have doubled.
        if new.items > 1 and new.items.bit_count() == 1:
            new = new._replace(ratio=_rounded(new.bills / new.guesses))
        totals.calibrations = [*totals.calibrations[:system], list(new), *totals.calibrations[system + 1 :]]


def forget_bills(state: StudyState) -> None:
    """Drop what bills have taught, for a driver that is about to give new costs."""
    for system in (0, 1):
        bills, billed = state.tallies.bills_of(system)
        bills[:], billed[:] = [0] * len(bills), [0.0] * len(bills)
    state.totals.calibrations = [list(Calibration()) for _ in state.totals.calibrations]


@functools.lru_cache(maxsize=1)
def given_costs(items: Items) -> tuple[float, bool]:
    """The typical cost among those that the user gave, and whether they vary among the items."""
    costs = np.mean([items.columns[name] for name in COST_COLUMNS if name in items.columns], axis=0)
    return typical_cost(costs), costs_vary(costs)


def billing_warnings(state: StudyState) -> list[str]:
    totals, settings, found = state.totals, state.settings, []
    if totals.has_bills and not totals.has_costs:
        found.append(
            "Costs were told, but this study's budget counts tickets, so they are only kept in its history. "
            "For a budget in their unit, start a study with costs; one guess for all will do."
        )
    if totals.is_never_billed:
        found.append(
            f"The last {totals.free_calls:,} results were all told to cost 0, so the budget would never end "
            "the study, and no more tickets are issued. Tell the real costs, or raise the budget to go on."
        )
    if totals.has_costs and not totals.committed and len(state.items):
        cheapest, budget = float(expected_costs(state).min()), totals.amount(totals.budget)
        if _rounded(cheapest) > budget:
            found.append(
                f"The budget of {amount_text(budget)} buys nothing: the cheapest ticket is expected to cost "
                f"{amount_text(cheapest)}. Raise it, or check that it is in the unit of the costs."
            )
    if settings.samples > 1 and settings.failure_value is not None and any(state.tallies.failed):
        found.append(
            f"Each failed ticket counts as {settings.samples:,} values of {settings.failure_value:g}, which "
            "are not independent. Items with failures have intervals that are too narrow, and may be "
            "settled too early."
        )
    return found
