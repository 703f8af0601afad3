"""Policies by name, and their binding to a problem."""

from __future__ import annotations

from typing import Any, TypeAlias

from cutline.errors import CutlineError, brief, warn
from cutline.goals.base import Goal
from cutline.goals.settled import Settled
from cutline.policies.apt import APT
from cutline.policies.augucb import AugUCB
from cutline.policies.auto import Auto
from cutline.policies.base import Formula, Problem, Rule
from cutline.policies.choosing import Chooser, is_chooser
from cutline.policies.custom import ChooseFunction, Custom, CustomChooser, IndexFunction, as_policy
from cutline.policies.evt import EVT
from cutline.policies.fwt import FWT
from cutline.policies.hdoc import HDoC
from cutline.policies.kl_lsa import KLLSA
from cutline.policies.lsa import LSA
from cutline.policies.optkg import OptKG
from cutline.policies.thompson import Thompson
from cutline.policies.ucbe import UCBE
from cutline.policies.uniform import Uniform
from cutline.question import Question
from cutline.scales import Units

Policy: TypeAlias = Formula | Auto | Chooser
PolicySpec: TypeAlias = str | Policy | IndexFunction | ChooseFunction

DEFAULT_POLICY = "auto"
BY_NAME: dict[str, Any] = {
    "auto": Auto,
    "lsa": LSA,
    "apt": APT,
    "ucbe": UCBE,
    "optkg": OptKG,
    "uniform": Uniform,
    "fwt": FWT,
    "kl-lsa": KLLSA,
    "augucb": AugUCB,
    "evt": EVT,
    "thompson": Thompson,
    "hdoc": HDoC,
}
_NAMES = {kind: name for name, kind in BY_NAME.items()}
CUSTOM_PREFIX = "function "


def parse_policy(spec: PolicySpec) -> Policy:
    """Accept a policy object, a name such as `"lsa:alpha=1"`, or a user's function."""
    given: Any = spec
    if isinstance(given, str):
        return _from_name(given)
    if isinstance(given, type) and given in _NAMES:
        given = given()
    if not isinstance(given, (Custom, CustomChooser, *_NAMES)):
        if not callable(given):
            raise CutlineError(f"policy must be a name, a policy or a function, not {brief(given)}.")
        given = as_policy(given)
    policy: Policy = given
    return policy


def _from_name(spec: str) -> Policy:
    name, _, settings = (part.strip() for part in spec.partition(":"))
    kind = BY_NAME.get(name.lower())
    if kind is None:
        raise CutlineError(f"Unknown policy {brief(name)}. Choose one of: {', '.join(BY_NAME)}.")
    fields = {field.lower(): field for field in kind._fields}
    parameters = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = setting.partition("=")
        try:
            parameters[fields[key.strip().lower()]] = float(value)
        except (KeyError, ValueError):
            takes = ", ".join(f"{field}=NUMBER" for field in kind._fields) or "no parameters"
            raise CutlineError(
                f"Can't read {brief(setting)} in policy {name}, which takes {takes}."
            ) from None
    policy: Policy = kind(**parameters)
    return policy


def policy_name(policy: Policy) -> str:
    """The shortest name that `parse_policy` reads back as this policy, unless it is a user's function."""
    if isinstance(policy, (Custom, CustomChooser)):
        return CUSTOM_PREFIX + policy.name
    given: Any = policy
    changed = [
        f"{field}={float(value)!r}".removesuffix(".0")
        for field, value in given._asdict().items()
        if value != given._field_defaults[field]
    ]
    return _NAMES[type(policy)] + (":" + ",".join(changed) if changed else "")


def is_same_policy(one: str, other: str) -> bool:
    """Compare two names. A function's name tells nothing of what it does, so any two functions pass."""
    return one == other or (one.startswith(CUSTOM_PREFIX) and other.startswith(CUSTOM_PREFIX))


def check_aim(policy: Policy, question: Question, goal: Goal) -> None:
    """Refuse a policy that can't work toward the study's end, and warn of one that works toward another."""
    name = policy_name(policy)
    if question.is_learned and is_chooser(policy):
        raise CutlineError(
            f"Policy {name} needs a fixed threshold, which {goal.name} doesn't have. Use 'auto'."
        )
    if isinstance(goal, Settled) and not (
        isinstance(policy, (Auto, Uniform)) or name.startswith(CUSTOM_PREFIX)
    ):
        warn(
            f"Policy {name} aims at good guesses, and leaves clear items unproved, so until='settled' may "
            "spend the budget and settle few. Use policy 'auto', which works toward proof."
        )


def bind(policy: Formula | Chooser, problem: Problem, origin: float) -> Rule:
    """Make the rule that ranks items whose sums are taken about `origin`. A chooser's is its even start."""
    question = problem.question
    formula: Any = Uniform() if is_chooser(policy) else policy
    units = Units() if isinstance(formula, Custom) else question.scale.units()
    lower, upper = (units.working(edge) for edge in (question.edges[0], question.edges[-1]))
    return Rule(formula.prepared(problem), origin, units, lower, upper, question.tolerance / units.span)


def sees_costs(chooser: Any) -> bool:
    """A user's function is shown the budget in the study's own unit. A built-in one counts values."""
    return isinstance(chooser, CustomChooser)


def shown_units(chooser: Any, question: Question) -> Units:
    """A user's function sees values as they are. A built-in one sees them in [0, 1], or with deviation ½."""
    if isinstance(chooser, CustomChooser):
        return Units()
    return question.scale.units() if question.scale.bounded else Units(0.0, 2.0 * chooser.sigma)
