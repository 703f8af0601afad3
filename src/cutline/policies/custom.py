"""Users' own policies: `index(n, mean, variance, threshold)`, and `choose(state)`."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.policies.base import Problem
from cutline.policies.choosing import MEMORY_ROWS, State
from cutline.policies.copies import fresh_copy, names_a_generator
from cutline.stopping.ranker import UNMEASURED

IndexFunction: TypeAlias = Callable[[int, float, float, float], float]
ChooseFunction: TypeAlias = Callable[[Any], Any]

# Even an index of −∞ waits for the unmeasured items.
LOWEST_INDEX = UNMEASURED / 1e6
_FORM = "It must be a function index(n, mean, variance, threshold) that returns a number."


class Custom(NamedTuple):
    """A user's `index(n, mean, variance, threshold)`. It sees values in their own units."""

    function: IndexFunction

    def prepared(self, problem: Problem) -> Custom:
        try:
            inspect.signature(self.function).bind(1, 0.0, 0.0, 0.0)
        except (TypeError, ValueError):
            raise CutlineError(
                f"The policy {self.name} takes the wrong arguments. {_FORM} Or it may be choose(state)."
            ) from None
        return self

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        try:
            index = float(self.function(n, mean, variance, threshold))
            if math.isnan(index):
                raise ValueError("it returned NaN")
        except Exception as error:
            raise CutlineError(
                f"The policy {self.name} failed at n={n}, mean={mean:g}, variance={variance:g}, "
                f"threshold={threshold:g}: {error}. {_FORM}"
            ) from error
        return max(index, LOWEST_INDEX)

    @property
    def name(self) -> str:
        return _name_of(self.function)


class CustomChooser(NamedTuple):
    """A user's `choose(state)`."""

    function: ChooseFunction

    def prepared(self, problem: Problem) -> CustomChooser:
        return self

    def pick(self, state: State, items: int) -> int:
        try:
            chosen = self.function(state)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise CutlineError(f"The policy {self.name} failed at spent={state.spent:g}: {cause}") from error
        try:
            if not isinstance(chosen, bool) and 0 <= operator.index(chosen) < len(state.n):
                return int(chosen)
        except TypeError:
            pass
        raise self.refusal(state.spent, chosen, len(state.n))

    def refusal(self, spent: float, chosen: object, items: int) -> CutlineError:
        return CutlineError(
            f"The policy {self.name} returned {brief(chosen)} at spent={spent:g}. It must return an item's "
            f"position: a whole number from 0 to {items - 1:,}."
        )

    @property
    def name(self) -> str:
        return _name_of(self.function)


def _name_of(function: Any) -> str:
    """An object's own text may hold its address, which would differ from run to run."""
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def as_policy(function: Any) -> Custom | CustomChooser:
    """Tell the two forms apart, and refuse a function whose choices would not repeat."""
    if _takes_one_argument(function):
        if names_a_generator(function) or _trial_choices(function) != _trial_choices(function):
            raise CutlineError(
                f"The policy {_name_of(function)} draws random numbers of its own, so a seed would not "
                "repeat it. Draw them from state.rng, as in state.rng.random()."
            )
        return CustomChooser(function)
    if names_a_generator(function) or _trial_indexes(function) != _trial_indexes(function):
        raise CutlineError(
            f"The policy {_name_of(function)} draws random numbers. An index is computed once for each "
            "value, so an unlucky draw would keep an item waiting for good. Write it as choose(state), "
            "which is called at every step, and draw from state.rng."
        )
    return Custom(function)


def _takes_one_argument(function: Any) -> bool:
    try:
        signature = inspect.signature(function)
        signature.bind(None)
    except (TypeError, ValueError):
        return False
    return not any(each.kind is each.VAR_POSITIONAL for each in signature.parameters.values())


def _trial_indexes(function: Any) -> list[str]:
    return _outcomes(function, ((n, mean, 0.2, 0.5) for n in (1, 2, 7, 50, 1000) for mean in (0.3, 0.6)))


def _trial_choices(function: Any) -> list[str]:
    rng, memory, mean = np.random.default_rng(0), np.zeros((MEMORY_ROWS, 4)), np.array([0.48, 0.52] * 2)
    states = (
        State(np.full(4, n), mean, mean * (1 - mean), 0.5, 4 * n, 100, rng, memory) for n in range(1, 21)
    )
    return _outcomes(function, ((state,) for state in states))


def _outcomes(function: Any, trials: Iterator[tuple[Any, ...]]) -> list[str]:
    """What a copy of the function gives. It may well fail on made-up evidence, which tells nothing."""
    copy, outcomes = fresh_copy(getattr(function, "py_func", function)), []
    for arguments in trials:
        try:
            with np.errstate(all="ignore"):
                outcomes.append(repr(float(copy(*arguments))))
        except (Exception, KeyboardInterrupt):
            break
    return outcomes
