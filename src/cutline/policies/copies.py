"""Looking into a user's function: a copy of it with state of its own, and whether it draws at random."""

from __future__ import annotations

import copy
import dis
import functools
import inspect
import random
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def fresh_copy(function: Any, wrap: Callable[[FunctionType], Any] | None = None) -> Any:
    """A copy that shares no state: not an object's attributes, a closure, nor the globals that it names.

    Functions of the same module that it calls are copied too, and given to `wrap`. What can't be copied, such
    as a lock or an open file, is shared.
    """
    memo: dict[int, Any] = {}
    namespace: dict[str, Any] = {}
    home = getattr(_inmost(function), "__globals__", None)

    def copied(value: Any) -> Any:
        if id(value) in memo:
            return memo[id(value)]
        if isinstance(value, functools.partial):
            keywords = {name: copied(each) for name, each in value.keywords.items()}
            return functools.partial(copied(value.func), *map(copied, value.args), **keywords)
        if isinstance(value, MethodType):
            return MethodType(copied(value.__func__), copied(value.__self__))
        if isinstance(value, FunctionType) and value.__globals__ is home:
            return copied_function(value)
        try:
            return copy.deepcopy(value, memo)
        except Exception:
            memo.pop(id(value), None)
            return copied_in_part(value) if hasattr(value, "__dict__") else value

    def copied_in_part(value: Any) -> Any:
        try:
            twin = memo[id(value)] = copy.copy(value)
        except Exception:
            return value
        vars(twin).update({name: copied(each) for name, each in vars(value).items()})
        return twin

    def copied_function(old: FunctionType) -> Any:
        cells = tuple(memo.setdefault(id(cell), CellType()) for cell in old.__closure__ or ())
        namespace.setdefault("__name__", old.__module__)
        new = FunctionType(old.__code__, namespace, old.__name__, copied(old.__defaults__), cells)
        new.__kwdefaults__ = copied(old.__kwdefaults__)
        memo[id(old)] = wrap(new) if wrap else new
        vars(new).update({name: copied(each) for name, each in vars(old).items()})
        for cell, original in zip(cells, old.__closure__ or (), strict=True):
            if _is_filled(original):
                cell.cell_contents = copied(original.cell_contents)
        for name in _names(old.__code__) & old.__globals__.keys():
            namespace[name] = copied(old.__globals__[name])
        return memo[id(old)]

    return copied(function)


def _is_filled(cell: CellType) -> bool:
    try:
        return cell.cell_contents is cell.cell_contents
    except ValueError:
        return False


def _inmost(function: Any) -> Any:
    while isinstance(function, (functools.partial, MethodType)):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    return function


def _codes(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the lambdas and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=256)
def _names(code: CodeType) -> frozenset[str]:
    steps = (step for part in _codes(code) for step in dis.get_instructions(part))
    return frozenset(step.argval for step in steps if step.opname.endswith("_GLOBAL"))


def sets_closure(function: Any) -> bool:
    """Whether it assigns to a `nonlocal` name."""
    code = function.__code__
    steps = (step for part in _codes(code) for step in dis.get_instructions(part))
    return any(step.opname == "STORE_DEREF" and step.argval in code.co_freevars for step in steps)


def names_a_generator(function: Any, seen: frozenset[Any] = frozenset()) -> bool:
    """Whether its code reaches for random numbers that it was not given, as by `random.random()`."""
    function = _inmost(getattr(function, "py_func", function))
    if not isinstance(function, FunctionType):
        own = getattr(function, "__dict__", {}).values()
        call = inspect.getattr_static(function, "__call__", None)
        return any(map(_is_generator, own)) or (isinstance(call, FunctionType) and names_a_generator(call))
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    known = function.__globals__ | {name: cell.cell_contents for name, cell in cells if _is_filled(cell)}
    value: Any = None
    for step in (step for part in _codes(function.__code__) for step in dis.get_instructions(part)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = known.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = getattr(value, step.argval, None)
        else:
            value = None
        helper = getattr(value, "py_func", value)
        is_helper = isinstance(helper, FunctionType) and helper.__globals__ is function.__globals__
        if _is_generator(value) or (
            is_helper and helper not in seen and names_a_generator(helper, seen | {function})
        ):
            return True
    return False


def _is_generator(value: object) -> bool:
    return isinstance(value, _GENERATORS) or isinstance(getattr(value, "__self__", None), _GENERATORS)
