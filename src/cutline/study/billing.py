"""What an item's next ticket is expected to cost, as the user gave it and as told costs teach it.

An item that has been billed is expected to cost the mean of its bills. Any other is expected to cost what
was given, times the ratio of first bills to given costs among the items that have been billed.
"""

from __future__ import annotations

import functools

import numpy as np

from cutline.arrays import Floats
from cutline.items import Items
from cutline.items.costs import COST, LEAST_COST, costs_vary, typical_cost
from cutline.storage.state import StudyState
from cutline.wording import amount_text


def expected_cost(state: StudyState, position: int) -> float:
    """Only for a study with costs."""
    if bills := state.tallies.bills[position]:
        return _rounded(state.tallies.billed[position] / bills)
    given: float = state.items.columns[COST].item(position)
    return given if state.totals.cost_ratio == 1 else _rounded(given * state.totals.cost_ratio)


def expected_costs(state: StudyState) -> Floats:
    bills, given = np.array(state.tallies.bills), state.items.columns[COST] * state.totals.cost_ratio
    return np.maximum(np.where(bills, state.tallies.billed / np.maximum(bills, 1), given), LEAST_COST)


def _rounded(cost: float) -> float:
    """Round to 12 digits, so that the mean of equal bills is exactly that bill."""
    return max(float(f"{cost:.12g}"), LEAST_COST)


def learn_cost(state: StudyState, position: int, cost: float, instead_of: float | None = None) -> None:
    """Update the expected costs with a bill. A bill of 0, as for a cached answer, is left out."""
    totals, tallies = state.totals, state.tallies
    is_first = not (tallies.bills[position] or instead_of)
    if instead_of and tallies.bills[position]:
        tallies.bills[position] -= 1
        tallies.billed[position] = tallies.billed[position] - instead_of if tallies.bills[position] else 0.0
    if not cost:
        return
    tallies.bills[position] += 1
    tallies.billed[position] += cost
    if is_first:
        totals.billed_items += 1
        totals.first_bills += cost
        totals.first_guesses += state.items.columns[COST].item(position)
        # A new ratio ranks every item again, so it is renewed only when the billed items have doubled.
        if totals.billed_items > 1 and totals.billed_items.bit_count() == 1:
            totals.cost_ratio = _rounded(totals.first_bills / totals.first_guesses)


def forget_bills(state: StudyState) -> None:
    """Drop what bills have taught, for a driver that is about to give new costs."""
    totals, tallies = state.totals, state.tallies
    tallies.bills[:], tallies.billed[:] = [0] * len(state.items), [0.0] * len(state.items)
    totals.billed_items, totals.first_bills, totals.first_guesses, totals.cost_ratio = 0, 0.0, 0.0, 1.0


@functools.lru_cache(maxsize=1)
def given_costs(items: Items) -> tuple[float, bool]:
    """The typical cost among those that the user gave, and whether they vary."""
    return typical_cost(items.columns[COST]), costs_vary(items.columns[COST])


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
