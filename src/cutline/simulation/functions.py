"""Compiling a user's own policy, so that the cached kernels can call it by its address."""

from __future__ import annotations

import ctypes
import dis
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from cutline.arrays import Floats
from cutline.errors import warn
from cutline.policies.choosing import State, StateArrays
from cutline.policies.custom import LOWEST_INDEX, Copier
from cutline.question import Question
from cutline.scales import Units
from cutline.simulation.compiling import OPTIONS, call_at

_CHOICE_OPTIONS = OPTIONS | dict.fromkeys(
    ("boundscheck", "forceinline", "no_cpython_wrapper", "no_cfunc_wrapper"), True
)


def compile_function(policy: Any, question: Question) -> Any:
    """None for a built-in policy. Otherwise a C function, which lasts as long as the result is kept.

    If Numba can't compile it, an index is called back in Python, and a `choose(state)` gives its `Copier`.
    """
    if not hasattr(policy, "function"):
        return None
    function, is_index = getattr(policy.function, "py_func", policy.function), hasattr(policy, "score")
    # Numba's failures are of many types, and the function's own errors show when Python runs it.
    with suppress(Exception):
        if is_index:
            return numba.cfunc("float64(int64, float64, float64, float64)", **OPTIONS)(function)
        return _compiled_choice(Copier(function)(), question)
    fallback = _index_in_python(policy) if is_index else Copier(policy.function)
    keep_to = "arithmetic and the math module" if is_index else "loops, math, simple NumPy and state.memory"
    warn(
        f"Numba can't compile the policy {policy.name}, so it runs in Python, far more slowly. "
        f"For full speed, keep to {keep_to}."
    )
    return fallback


def _index_in_python(formula: Any) -> Any:
    def call(*arguments: Any) -> Any:
        # An exception can't cross compiled code, so it travels as NaN.
        with suppress(Exception):
            return formula.score(*arguments)
        return math.nan

    return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, *[ctypes.c_double] * 3)(call)


class _UserIndex(NamedTuple):
    """`fault` gets the arguments at which the function failed: a kernel's exception can't carry them."""

    address: int
    fault: Floats

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        index: float = call_at(self.address, (n, mean, variance, threshold))
        if index != index:
            self.fault[0], self.fault[1], self.fault[2], self.fault[3] = n, mean, variance, threshold
            raise FloatingPointError
        return max(index, LOWEST_INDEX)


@contextmanager
def calling(ranker: Any, compiled: Any) -> Iterator[Any]:
    """Give the ranker in the form that kernels take: with a user's index replaced by its `compiled` one."""
    if compiled is None:
        yield ranker
        return
    address, fault = ctypes.cast(getattr(compiled, "ctypes", compiled), ctypes.c_void_p).value, np.zeros(4)
    try:
        yield ranker._replace(formula=_UserIndex(address or 0, fault))
    except FloatingPointError:
        ranker.formula.score(int(fault[0]), *fault[1:].tolist())  # Raises the error that a live study would.
        raise


def _compiled_choice(copy: Any, question: Question) -> Any:
    """`copy` has its own globals and closure, in which the functions are replaced by compiled ones."""

    def compiled(function: Any) -> Any:
        steps, outer = dis.get_instructions(function), function.__code__.co_freevars
        if any(step.opname == "STORE_DEREF" and step.argval in outer for step in steps):
            raise TypeError("Numba would forget what is assigned to a nonlocal name.")
        return numba.njit(function, **_CHOICE_OPTIONS)

    def choose(address: int, spent: int) -> Any:
        try:
            return function(_state_at(address, spent, kind))
        except Exception:
            return -1

    names = copy.__globals__
    names |= {name: compiled(each) for name, each in names.items() if isinstance(each, FunctionType)}
    for cell in copy.__closure__ or ():
        if isinstance(cell.cell_contents, FunctionType):
            cell.cell_contents = compiled(cell.cell_contents)
    function, kind = compiled(copy), numba.typeof(StateArrays(question, Units(), 1).state)
    function.compile((kind,))
    if not isinstance(function.nopython_signatures[0].return_type, types.Integer):
        raise TypeError("A position is an integer.")
    return numba.cfunc("float64(int64, int64)")(choose)


@intrinsic  # type: ignore[untyped-decorator]
def _state_at(context: Any, address: Any, spent: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        layout = context.get_value_type(signature.return_type)
        state = builder.load(builder.inttoptr(arguments[0], layout.as_pointer()))
        # The loop's caller owns the arrays and the generator. Counting references costs more than a pull.
        for place, field in enumerate(signature.return_type):
            if isinstance(field, (types.Array, types.NumPyRandomGeneratorType)):
                owner = context.data_model_manager[field].get_field_position("meminfo")
                state = builder.insert_value(
                    state, layout.elements[place].elements[owner](None), [place, owner]
                )
        return builder.insert_value(state, arguments[1], State._fields.index("spent"))

    return kind.instance_type(types.int64, types.int64, kind), generate
