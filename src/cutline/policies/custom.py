"""Users' own policies: `index(n, mean, variance, threshold)`, and `choose(state)`.

Each simulated run gets its own copy of a `choose(state)`, made by pickling it with cloudpickle. Either form
is refused if two such copies disagree on the same evidence.
"""

from __future__ import annotations

import inspect
import io
import math
import operator
import pickle
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, TypeAlias

import cloudpickle
import numpy as np

from cutline.errors import CutlineError, brief
from cutline.policies.base import Problem
from cutline.policies.choosing import MEMORY_ROWS, State
from cutline.stopping.ranker import UNMEASURED

IndexFunction: TypeAlias = Callable[[int, float, float, float], float]
ChooseFunction: TypeAlias = Callable[[Any], Any]

# Even an index of −∞ waits for the unmeasured items.
LOWEST_INDEX = UNMEASURED / 1e6
# Two copies of a function that is random once in ten calls agree this often with a chance of 10⁻¹³.
_TRIALS = 200
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_PICKLING = threading.Lock()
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
    chooses = _takes_one_argument(function)
    if not _is_random(getattr(function, "py_func", function), _trial_states if chooses else _trial_evidence):
        return CustomChooser(function) if chooses else Custom(function)
    if chooses:
        raise CutlineError(
            f"The policy {_name_of(function)} draws random numbers of its own, so a seed would not "
            "repeat it. Draw them from state.rng, as in state.rng.random()."
        )
    raise CutlineError(
        f"The policy {_name_of(function)} draws random numbers. An index is computed once for each "
        "value, so an unlucky draw would keep an item waiting for good. Write it as choose(state), "
        "which is called at every step, and draw from state.rng."
    )


def _takes_one_argument(function: Any) -> bool:
    try:
        signature = inspect.signature(function)
        signature.bind(None)
    except (TypeError, ValueError):
        return False
    return not any(each.kind is each.VAR_POSITIONAL for each in signature.parameters.values())


def _trial_evidence() -> Iterator[tuple[Any, ...]]:
    return ((n, 0.3 + 0.3 * (n % 2), 0.2, 0.5) for n in range(1, _TRIALS + 1))


def _trial_states() -> Iterator[tuple[Any, ...]]:
    rng, memory, mean = np.random.default_rng(0), np.zeros((MEMORY_ROWS, 4)), np.array([0.48, 0.52] * 2)
    for n in range(1, _TRIALS + 1):
        yield (State(np.full(4, n), mean, mean * (1 - mean), 0.5, 4 * n, 5 * _TRIALS, rng, memory),)


def _is_random(function: Any, trials: Callable[[], Iterator[tuple[Any, ...]]]) -> bool:
    try:
        copy = Copier(function)
    except CutlineError:
        # A live study needs no copy, and a simulation that does will say so.
        return False
    outcomes: tuple[list[str], ...] = [], []
    for found in outcomes:
        # It may well fail on made-up evidence, which tells nothing.
        with suppress(Exception, KeyboardInterrupt), np.errstate(all="ignore"):
            twin = copy()
            found.extend(repr(float(twin(*arguments))) for arguments in trials())
    return outcomes[0] != outcomes[1]


class Copier(cloudpickle.Pickler):  # type: ignore[misc]
    """Each call gives a copy of a callable: of its attributes, its closure and the globals that it names.

    Classes and other modules are shared with the original. So are random generators: copies of one would
    give every run the same numbers, and hide that the function is random.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(file := io.BytesIO())
        self._shared: list[object] = []
        home = inspect.getmodule(getattr(function, "func", function))
        with _PICKLING, ExitStack() as undo:
            # Otherwise an importable function is pickled by its name alone, and its globals are not copied.
            if home and home.__name__ not in cloudpickle.cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(home)
                undo.callback(cloudpickle.unregister_pickle_by_value, home)
            try:
                self.dump(function)
            except Exception as error:
                raise CutlineError(
                    f"Each run needs a copy of the policy {_name_of(function)}, which can't be pickled: "
                    f"{error}. Keep such things, as locks and open files, on a class or in another module."
                ) from error
        self._pickled = file.getvalue()

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, (type, *_GENERATORS)):
            return None
        self._shared.append(value)
        return len(self._shared) - 1

    def __call__(self) -> Any:
        shared = self._shared

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: int) -> object:
                return shared[place]

        return Unpickler(io.BytesIO(self._pickled)).load()
