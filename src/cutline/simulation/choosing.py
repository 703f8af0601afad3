"""The loop for a policy that sees every item: built in, a user's compiled, or a user's in Python."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.cgutils import alloca_once_value
from numba.extending import intrinsic
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.policies.base import Problem
from cutline.policies.catalogue import shown_units
from cutline.policies.choosing import Chooser, State, StateArrays, moments, seed_generator
from cutline.randomness import tie_rank
from cutline.scales import Units
from cutline.simulation.compiling import call_at, compile_method, kernel
from cutline.simulation.plain import RunState
from cutline.simulation.values import Source, next_value, raise_if_stopped

compile_method(Chooser.pick)


class _Shown(NamedTuple):
    """`StateArrays` in the form that a kernel takes.

    The kernel writes to `progress`: the run, the pulls made, any bad choice, and the state's address.
    """

    n: Ints
    mean: Floats
    variance: Floats
    units: Units
    seeds: NDArray[np.uint64]
    progress: Ints


@functools.partial(kernel, _nrt=False)
def _choose_pulls(
    chooser: Any,
    source: Source,
    runs: RunState,
    order: Ints,
    keys: NDArray[np.uint64],
    shown: _Shown,
    blank: State,
    rounds: int,
) -> bool:
    """Spend the budget in each run, in `rounds` or, for 0, one at a time. False means a bad choice."""
    items, budget = len(shown.n), blank.budget
    evidence = blank.n, blank.mean, blank.variance, blank.threshold
    shown.progress[3] = _address_of(blank)
    for run in range(len(order)):
        n, total, squares, words = runs.n[run], runs.total[run], runs.squares[run], runs.words[run]
        for item in range(items):
            shown.n[item] = 0
            for row in range(len(blank.memory)):
                blank.memory[row, item] = 0.0
        start = done = item = 0
        shown.progress[0] = run
        while start < budget:
            done += 1
            end = budget * done // rounds if rounds else done
            for spent in range(start, end):
                raise_if_stopped(source.stop)
                if start < items:
                    item = order[run, spent % items]
                else:
                    shown.progress[1] = spent
                    seed_generator(shown.seeds, keys[run], spent)
                    state = State(*evidence, spent, budget, blank.rng, blank.memory)
                    item = np.int64(chooser.pick(state, items))  # type: ignore[assignment]
                    if not 0 <= item < items:
                        shown.progress[2] = item
                        return False
                shown.n[np.uint64(item)] += 1
            # A single pull needs no search for the items that have tickets out.
            at, stop = (item, item + 1) if end == start + 1 else (0, items)
            while at < stop:
                k = np.uint64(at)
                if n[k] < shown.n[k]:
                    value = next_value(source, runs.keys[np.uint64(run), k], at, n[k], words) - runs.origin
                    sums = n[k] + 1, total[k] + value, squares[k] + value * value
                    n[k], total[k], squares[k] = sums
                    shown.mean[k], shown.variance[k] = moments(shown.units, runs.origin, *sums)
                at += n[k] == shown.n[k]
            start = end
    return True


class _UserChoice(NamedTuple):
    """A user's function, reached by its address so that one cached loop serves them all."""

    address: int
    progress: Ints

    def pick(self, state: State, items: int) -> float:
        chosen: float = call_at(self.address, (self.progress[3], state.spent))
        return chosen


@intrinsic  # type: ignore[untyped-decorator]
def _address_of(context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(alloca_once_value(builder, arguments[0]), context.get_value_type(types.int64))

    return types.int64(value), generate


def spend_by_choice(
    chooser: Any,
    compiled: Any,
    problem: Problem,
    source: Source,
    runs: RunState,
    keys: NDArray[np.uint64],
    rounds: int | None,
) -> None:
    """Spend the problem's budget in fresh runs. `keys` are their `choice_keys`.

    `compiled` comes from `compile_function`, and is None for a built-in chooser.
    """
    arrays = StateArrays(problem.question, shown_units(chooser, problem.question), problem.items)
    shown = _Shown(arrays.n, arrays.mean, arrays.variance, arrays.units, arrays.seeds, np.zeros(4, np.int64))
    blank, order = arrays.state._replace(budget=problem.budget), tie_rank(runs.keys).argsort(axis=1)
    arguments = source, runs, order, keys, shown, blank, min(rounds or 0, problem.budget)
    if compiled is None:
        _choose_pulls(chooser, *arguments)
    elif not hasattr(compiled, "address"):
        _in_python(chooser, compiled, blank, shown.progress, arguments)
    elif not _choose_pulls(_UserChoice(compiled.address, shown.progress), *arguments):
        # An exception can't cross compiled code, so Python repeats the call, and raises what a study would.
        run, spent, chosen, _ = shown.progress.tolist()
        with np.errstate(over="ignore"):
            seed_generator(shown.seeds, keys[run], spent)
        chooser.pick(blank._replace(spent=spent), problem.items)
        raise chooser.refusal(spent, chosen, problem.items)


def _in_python(policy: Any, copy: Callable[[], Any], blank: State, progress: Ints, arguments: Any) -> None:
    """Each run gets a fresh `copy` of the function, so that no state passes from one to the next."""
    run, errors = -1, list[BaseException]()

    def pick(address: int, spent: int) -> int:
        nonlocal run, policy
        try:
            if run != progress[0]:
                run, policy = int(progress[0]), policy._replace(function=copy())
            return int(policy.pick(State(*blank[:4], spent, *blank[5:]), len(blank.n)))
        except BaseException as error:
            errors.append(error)
            return -1

    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)(pick)
    if not _choose_pulls(
        _UserChoice(ctypes.cast(function, ctypes.c_void_p).value or 0, progress), *arguments
    ):
        raise errors[0]
