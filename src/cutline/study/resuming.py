"""Whether a call describes the study that is stored."""

from __future__ import annotations

from collections.abc import Iterable

from cutline.errors import CutlineError, brief
from cutline.items import ItemId
from cutline.policies.catalogue import (
    CUSTOM_PREFIX,
    Policy,
    PolicySpec,
    is_same_policy,
    parse_policy,
    policy_name,
)
from cutline.study.ledger import Ledger


def check_resumes(label: str, stored: Ledger, wanted: Ledger, given_items: int, given_budget: int) -> None:
    """The call that made a study resumes it, even after items or budget were added in other ways.

    The first `given_items` items, and `given_budget`, are those of that call.
    """
    had, has = stored.settings.arguments(), wanted.settings.arguments()
    if is_same_policy(had["policy"], has["policy"]):
        has["policy"] = had["policy"]
    differences = [f"{key} {had[key]!r}, not {has[key]!r}" for key in had if had[key] != has[key]]
    remedies = ["Give what it has, or another name or storage for a new study."]
    if wanted.account.budget < stored.account.budget and wanted.account.budget != given_budget:
        differences.append(f"a budget of {stored.account.budget:,}, not {wanted.account.budget:,}")
        remedies.append("A budget can only be raised.")
    if unknown := [item for item in wanted.items if item not in stored.positions]:
        differences.append(f"no item {_some(unknown)}")
        remedies.append("To add items, use `add_items` or `cutline edit --add-items`.")
    if left_out := [item for item in stored.items[:given_items] if item not in wanted.positions]:
        differences.append(f"items that were left out: {_some(left_out)}")
    elif not unknown and given_items < len(wanted.items) < len(stored.items):
        differences.append(f"items that were left out: {_some(set(stored.items) - set(wanted.items))}")
    if differences:
        raise CutlineError(f"{label} has {'; '.join(differences)}. {' '.join(remedies)}")


def policy_on_reopening(stored: str, given: PolicySpec | None) -> Policy:
    if given is None and stored.startswith(CUSTOM_PREFIX):
        raise CutlineError(
            f"The study's policy is the Python {stored}, which isn't stored. Give it again, with "
            "Study.open(..., policy=...)."
        )
    policy = parse_policy(stored if given is None else given)
    if not is_same_policy(stored, policy_name(policy)):
        raise CutlineError(f"The study has policy {stored!r}, not {policy_name(policy)!r}. Give what it has.")
    return policy


def _some(items: Iterable[ItemId]) -> str:
    found = list(items)
    return ", ".join(map(brief, found[:3])) + (f" and {len(found) - 3:,} more" if len(found) > 3 else "")
