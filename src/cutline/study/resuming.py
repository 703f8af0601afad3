"""Resuming a stored study: the call must describe that study, and may raise its budget."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from cutline.errors import CutlineError, StorageError, brief
from cutline.items import ItemId, Items
from cutline.items.costs import COST_COLUMNS
from cutline.items.features import differing
from cutline.policies.catalogue import (
    CUSTOM_PREFIX,
    Policy,
    PolicySpec,
    is_same_policy,
    parse_policy,
    policy_name,
)
from cutline.storage.state import StudyState
from cutline.study.driver import Driver
from cutline.study.fingerprints import FINGERPRINTS, fingerprints
from cutline.study.transactions import HasCore, reads, writes
from cutline.wording import amount_text


def resume(study: HasCore, label: str, wanted: StudyState, items: object) -> None:
    """It writes only if something is new, so that a study on read-only storage can be resumed to be read."""
    is_raised, hashes = _check(study, label, wanted, items)
    if is_raised:
        _raise_budget(study, wanted.totals.budget)
    if hashes is not None:
        with contextlib.suppress(StorageError):
            Driver(study).put_extra(FINGERPRINTS, hashes)


@reads
def _check(study: HasCore, label: str, wanted: StudyState, items: object) -> tuple[bool, Any]:
    core = study._core
    _check_same(label, core.state, wanted)
    hashes = fingerprints(core, label, items) if isinstance(items, Mapping) else None
    return wanted.totals.budget > core.state.totals.budget, hashes


@writes
def _raise_budget(study: HasCore, budget: int) -> None:
    totals = study._core.state.totals
    if budget > totals.budget:
        totals.budget = totals.given_budget = budget


def _check_same(label: str, stored: StudyState, wanted: StudyState) -> None:
    """The call that made a study resumes it, even after items or budget were added in other ways."""
    given_items, given_budget = stored.totals.given_items, stored.totals.given_budget
    had, has = dataclasses.asdict(stored.settings), dataclasses.asdict(wanted.settings)
    if is_same_policy(had["policy"], has["policy"]):
        has["policy"] = had["policy"]
    differences = [f"{key} {had[key]!r}, not {has[key]!r}" for key in had if had[key] != has[key]]
    remedies = ["Give what it has, or another name or storage for a new study."]
    if stored.totals.has_costs != wanted.totals.has_costs:
        differences.append("costs, and none were given" if stored.totals.has_costs else "no costs")
    elif stored.totals.has_costs and (other := _other_cost(stored.items, wanted.items)):
        differences.append(other)
    elif wanted.totals.budget < stored.totals.budget and wanted.totals.budget != given_budget:
        old, new = (amount_text(each.amount(each.budget)) for each in (stored.totals, wanted.totals))
        differences.append(f"a budget of {old}, not {new}")
        remedies.append("A budget can only be raised.")
    if other := differing(stored.items, wanted.items):
        differences.append(other)
        remedies.append("Features and earlier studies may be left out, since the study keeps what it needs.")
    if unknown := [item for item in wanted.items.ids if item not in stored.items.positions]:
        differences.append(f"no item {_some(unknown)}")
        remedies.append("To add items, use `add_items` or `cutline edit --add-items`.")
    if left_out := [item for item in stored.items.ids[:given_items] if item not in wanted.items.positions]:
        differences.append(f"items that were left out: {_some(left_out)}")
    elif not unknown and given_items < len(wanted.items) < len(stored.items):
        differences.append(
            f"items that were left out: {_some(set(stored.items.ids) - set(wanted.items.ids))}"
        )
    if differences:
        raise CutlineError(f"{label} has {'; '.join(differences)}. {' '.join(remedies)}")


def _other_cost(stored: Items, wanted: Items) -> str | None:
    for name in (name for name in COST_COLUMNS if name in wanted.columns and name in stored.columns):
        had = dict(zip(stored.ids, stored.columns[name].tolist(), strict=True))
        for item, cost in zip(wanted.ids, wanted.columns[name].tolist(), strict=True):
            if not math.isclose(had.get(item, cost), cost):
                return f"a cost of {had[item]:.15g} for item {brief(item)}, not {cost:.15g}"
    return None


def policy_on_reopening(stored: str, given: PolicySpec | None) -> Policy:
    if given is None and stored.startswith(CUSTOM_PREFIX):
        raise CutlineError(
            f"The study's policy is the Python {stored}, which isn't stored. Give it again, with "
            "Study.open(..., policy=...) or --policy module:function."
        )
    policy = parse_policy(stored if given is None else given)
    if not is_same_policy(stored, policy_name(policy)):
        raise CutlineError(f"The study has policy {stored!r}, not {policy_name(policy)!r}. Give what it has.")
    return policy


def _some(items: Iterable[ItemId]) -> str:
    found = list(items)
    return ", ".join(map(brief, found[:3])) + (f" and {len(found) - 3:,} more" if len(found) > 3 else "")
