"""Policies that see every item at once, and the state that they are shown.

Until each item has a value, tickets go round the items evenly. From then on each ticket is one call of the
policy's `pick`. Its random numbers depend only on the seed, the run and the ticket's number, so a study that
is reopened, and the simulator's first run, draw the same.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import Floats, Ints
from cutline.compilable import compilable
from cutline.errors import CutlineError
from cutline.policies.base import Problem
from cutline.question import Question
from cutline.randomness import branch, item_key
from cutline.scales import Units
from cutline.scales.base import working
from cutline.scales.evidence import scatter_of

MEMORY_ROWS = 4


class State(NamedTuple):
    """`n`, `mean` and `variance` have shape (K,), and are read-only. `n` and `spent` count open tickets too.

    `threshold` is a number, or a band's pair. `memory`, of shape (4, K), is the policy's own: it starts at 0.
    """

    n: Ints
    mean: Floats
    variance: Floats
    threshold: Any
    spent: Any
    budget: Any
    rng: np.random.Generator
    memory: Floats


class Chooser(Protocol):
    def prepared(self, problem: Problem) -> Any:
        """Refuse a problem that the policy can't honour, and fill in what depends on it."""

    def pick(self, state: State, items: int) -> int:
        """The position of the next item. The problem has this many `items`; the state may show fewer."""


def is_chooser(policy: object) -> TypeGuard[Chooser]:
    return hasattr(policy, "pick")


def is_anytime(policy: Any, problems: Iterable[Problem]) -> bool:
    """Whether it chooses alike in problems that differ in their budget. A chooser is shown its budget."""
    first, *others = map(policy.prepared, problems)
    return not is_chooser(policy) and all(each == first for each in others)


class StateArrays:
    """The arrays behind a state, for the driver to write, and the `seeds` of its generator."""

    def __init__(self, question: Question, units: Units, items: int) -> None:
        self.n, self.mean, self.variance = np.zeros(items, np.int64), np.zeros(items), np.zeros(items)
        self.units = units
        self._bits = np.random.SFC64(0)
        # The generator's own words: compiled code has no other way to seed it. The fifth holds half a draw.
        self.seeds = np.ctypeslib.as_array(
            (ctypes.c_uint64 * 5).from_address(self._bits.ctypes.state_address)
        )
        edges = tuple(units.working(edge) for edge in question.edges)
        self.state = State(
            _read_only(self.n),
            _read_only(self.mean),
            _read_only(self.variance),
            edges if question.is_band else edges[0],
            0,
            0,
            np.random.Generator(self._bits),
            np.zeros((MEMORY_ROWS, items)),
        )


def _read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


def choice_keys(seed: int, runs: range) -> NDArray[np.uint64]:
    """For each run, the word that names its policy's random numbers. No item has that position."""
    numbers = np.arange(runs.start, runs.stop, dtype=np.uint64)
    return np.asarray(item_key(np.array([seed], np.uint64), numbers, np.array([2**63], np.uint64)))


@compilable
def seed_generator(seeds: NDArray[np.uint64], key: Any, ticket: int) -> None:
    for word in range(3):
        seeds[word] = branch(key, np.uint64(3 * ticket + word))
    seeds[3] = seeds[4] = 0


@compilable
def moments(units: Units, origin: float, n: Any, total: Any, squares: Any) -> tuple[Any, Any]:
    """The mean and variance of measured items, in these units."""
    mean = working(units, (origin * n + total) / n)
    return mean, scatter_of(n, total, squares) / (n * units.span * units.span)


@compilable
def is_new(state: State, item: int) -> bool:
    """Whether an item has changed since this was last asked. It uses the last two rows of the memory."""
    if state.memory[2, item] == state.n[item] and state.memory[3, item] == state.mean[item]:
        return False
    state.memory[2, item], state.memory[3, item] = state.n[item], state.mean[item]
    return True


def check_one_line(name: str, problem: Problem) -> None:
    if problem.question.is_band or problem.question.tolerance:
        raise CutlineError(f"{name} can't honour a band or a tolerance. Use another policy, such as LSA.")
