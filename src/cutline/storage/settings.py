"""What a study was set up to do."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cutline.errors import CutlineError, brief, finite_number, whole_number
from cutline.goals import goal_for
from cutline.goals.base import Goal
from cutline.goals.guarantee import checked_guarantee
from cutline.guarantees.intervals import Guarantee
from cutline.items.costs import MOST_SAMPLES
from cutline.policies.catalogue import DEFAULT_POLICY
from cutline.question import Question, ThresholdSpec
from cutline.randomness import checked_seed
from cutline.scales import Scale, ScaleSpec, parse_scale
from cutline.values import kind_for


def _setting(default: Any, check: Callable[[str, Any], Any]) -> Any:
    """`check(name, value)` refuses a bad value, and returns a good one as JSON data."""
    return dataclasses.field(default=default, metadata={"check": check})


def _flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise CutlineError(f"{name} must be True or False, not {brief(value)}.")
    return bool(value)


def _systems(name: str, value: Any) -> list[str]:
    names = list(value) if isinstance(value, (tuple, list)) else [value]
    if len(names) != 2:
        raise CutlineError(
            f"{name} must be two names, the baseline first, such as ('old', 'new'), not {brief(value)}."
            + " To compare more, run a study of each against the baseline." * (len(names) > 2)
        )
    if not all(isinstance(each, str) and each.strip() and each.isprintable() for each in names):
        raise CutlineError(f"{name} must be names, such as ('old', 'new'), not {brief(value)}.")
    if names[0] == names[1]:
        raise CutlineError(
            f"{name} names {brief(names[0])} twice. To compare a system with itself, give it two names."
        )
    return names


def _exact(name: str, value: Any) -> bool | list[str]:
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    raters = list(value) if isinstance(value, (tuple, list, set, frozenset)) else [None]
    if not all(type(each) in (str, int) and str(each).strip() for each in raters):
        raise CutlineError(
            f"{name} must be True, or a list of raters' names such as ['expert'], not {brief(value)}."
        )
    return sorted({str(each).strip() for each in raters}) or False


def _one_of(*choices: str) -> Callable[[str, object], object]:
    def check(name: str, value: object) -> object:
        if value not in choices:
            raise CutlineError(f"{name} must be {' or '.join(map(repr, choices))}, not {brief(value)}.")
        return value

    return check


@dataclass
class Settings:
    """Everything about a study but its items and its budget, which can grow.

    A field has the name of its argument of `Study`, and is checked, stored and compared under that name.
    A stored study that lacks a field gets its default.
    """

    threshold: ThresholdSpec | None = None
    scale: ScaleSpec = "binary"
    tolerance: float = 0.0
    policy: str = DEFAULT_POLICY
    seed: int = _setting(0, lambda _, seed: checked_seed(seed))
    confidence: float = 0.95
    strict: bool = False
    until: Literal["budget", "settled"] = _setting("budget", _one_of("budget", "settled"))
    max_per_item: int | None = _setting(None, whole_number)
    failure_value: float | None = _setting(None, finite_number)
    samples: int = _setting(1, functools.partial(whole_number, most=MOST_SAMPLES))
    weigh_raters: bool = _setting(False, _flag)
    top: int | None = _setting(None, whole_number)
    bottom: int | None = _setting(None, whole_number)
    find: int | None = _setting(None, whole_number)
    precision: float | None = None
    exact: bool | Sequence[str] = _setting(False, _exact)
    guarantee: Mapping[str, float] | None = _setting(None, checked_guarantee)
    systems: Sequence[str] | None = _setting(None, _systems)
    lower_is_better: bool | None = _setting(None, _flag)
    aim: Literal["items", "overall"] = _setting("items", _one_of("items", "overall"))

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Settings:
        """The settings among these arguments. The policy is given by its name."""
        return cls(**{f.name: arguments[f.name] for f in dataclasses.fields(cls) if f.name in arguments})

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.metadata and not (value is None and field.default is None):
                setattr(self, field.name, field.metadata["check"](field.name, value))
        self.kind = kind_for(vars(self))
        question, scale = self.question, self.value_scale
        if self.lower_is_better is not None and not self.systems:
            raise CutlineError(
                "lower_is_better says which of two systems is better. Give systems, or leave it out."
            )
        if self.failure_value is not None and not scale.holds(self.failure_value):
            raise CutlineError(f"failure_value {self.failure_value:g} is not a value of scale {scale}.")
        if self.max_per_item is not None and self.max_per_item < self.samples:
            raise CutlineError(
                f"max_per_item counts values, and {self.max_per_item:,} is less than the {self.samples:,} "
                "that one ticket brings. Raise it, or lower samples."
            )
        if self.systems and self.max_per_item is not None and self.max_per_item < 2 * self.samples:
            raise CutlineError(
                f"max_per_item counts both systems' values, so it must be at least {2 * self.samples:,}."
            )
        # One spelling of each, so that equal settings compare equal.
        self.threshold = list(question.edges) if question.is_band else question.given_threshold
        self.precision = self.goal.precision if self.find else None
        self.scale = scale.spec
        self.tolerance = question.tolerance
        self.confidence, self.strict = self.assurance.confidence, self.assurance.strict
        if self.systems and self.lower_is_better is None:
            self.lower_is_better = self.scale == "positive"

    @functools.cached_property
    def value_scale(self) -> Scale:
        """That of one measurement. With two systems the question is on another: that of their difference."""
        return parse_scale(self.scale)

    @property
    def paired(self) -> bool:
        """Whether tickets come in pairs, one of each system."""
        return self.kind.tickets_per_step == 2

    @functools.cached_property
    def goal(self) -> Goal:
        return goal_for(vars(self))

    @functools.cached_property
    def question(self) -> Question:
        return self.goal.question(self.threshold, self.kind.scale_of_means(self.value_scale), self.tolerance)

    @functools.cached_property
    def assurance(self) -> Guarantee:
        return Guarantee.parse(self.confidence, self.strict)
