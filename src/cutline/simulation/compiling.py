"""Compiling with Numba: the policies' own formulas, and a disk cache that is never stale."""

from __future__ import annotations

import functools
import hashlib
import inspect
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic, overload_method, register_jitable

from cutline import randomness
from cutline.arrays import Floats
from cutline.compilable import COMPILABLE
from cutline.policies.base import Formula, Rule
from cutline.scales import Units

_F = TypeVar("_F", bound=Callable[..., Any])
OPTIONS = {"error_model": "numpy"}
# Counting references to the arrays in a tuple, and passing them field by field, costs far more than a pull.
_INNER_OPTIONS = {**OPTIONS, "_nrt": False, "forceinline": True}
# An infinite index counts as this, so that there is a level over it.
_HIGHEST = sys.float_info.max


@functools.cache
def _cache_folder() -> str | None:
    """A folder named after all the source that a kernel can take in: Numba itself watches only one file."""
    package = Path(__file__).parents[1]
    patterns = (
        "randomness.py",
        "scales/base.py",
        "scales/evidence.py",
        "stopping/*.py",
        "model/noise.py",
        "policies/**/*.py",
        "simulation/*.py",
    )
    sources = [path for pattern in patterns for path in package.glob(pattern)]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:16]
    try:
        home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(home) / "cutline" / digest
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return None
    return str(folder)


@contextmanager
def _cached() -> Iterator[bool]:
    """Point Numba's cache at the package's folder, and tell whether there is one."""
    folder, usual = _cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder or usual
    try:
        yield folder is not None
    finally:
        numba.config.CACHE_DIR = usual


def kernel(function: _F, **options: bool) -> _F:
    """Compile a function that Python calls. It is cached on disk, and runs without the GIL."""
    with _cached() as cache:
        return cast(
            _F, numba.njit(function, cache=cache, nogil=True, no_cfunc_wrapper=True, **OPTIONS, **options)
        )


def inner(function: _F) -> _F:
    """Let kernels call a function, which stays plain Python for other callers. It can't make arrays."""
    return cast(_F, register_jitable(**_INNER_OPTIONS)(function))


def inlined(function: _F) -> _F:
    """For a large function with one caller. Numba would otherwise compile it twice: alone, and in there."""
    return cast(_F, numba.njit(function, inline="always"))


def apart(function: _F) -> _F:
    """`inner`, for a large function that is not worth a copy at each call."""
    return cast(_F, register_jitable(**OPTIONS, _nrt=False)(function))


def compile_method(example: Callable[..., Any]) -> None:
    """Let kernels call the method that has this one's name and arguments, on any named tuple."""
    name = example.__name__

    def method(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    vars(method)["__signature__"] = inspect.signature(example)
    overload_method(types.BaseNamedTuple, name, jit_options=_INNER_OPTIONS, strict=False)(method)


_helper: Any
for _helper in (
    *COMPILABLE,
    randomness.scramble,
    randomness.branch,
    randomness.item_key,
    randomness.tie_rank,
):
    inner(_helper)
compile_method(Formula.score)
compile_method(Rule.rank)


@intrinsic  # type: ignore[untyped-decorator]
def call_at(context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of numbers. It returns a float."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        numbers = unpack_tuple(builder, given[1])
        function = ir.FunctionType(ir.DoubleType(), [number.type for number in numbers])
        return builder.call(builder.inttoptr(given[0], function.as_pointer()), numbers)

    return types.float64(types.int64, arguments), generate


class CompiledRule(NamedTuple):
    """A built-in rule, reached by its address so that one kernel serves them all.

    `numbers` are the rule's six, and then up to four of its formula.
    """

    address: int
    numbers: Floats
    origin: float

    @classmethod
    def of(cls, rule: Rule) -> CompiledRule:
        formula: Any = rule.formula
        numbers = [rule.origin, *rule.units, rule.lower_edge, rule.upper_edge, rule.tolerance, *formula]
        numbers += [0.0] * (10 - len(numbers))
        return cls(_compiled_rank(formula.__class__).address, np.array(numbers, np.float64), rule.origin)

    def index_at(self, n: int, total: float, squares: float) -> float:
        index: float = call_at(self.address, (self.numbers.ctypes.data, n, total, squares))
        return index


compile_method(CompiledRule.index_at)


@functools.cache
def _compiled_rank(kind: Any) -> Any:
    count = len(kind._fields)

    def rank(x: Any, n: int, total: float, squares: float) -> float:
        formula = kind(*(x[6], x[7], x[8], x[9])[:count])
        index = Rule(formula, x[0], Units(x[1], x[2]), x[3], x[4], x[5]).rank(n, total, squares, 0, 0)
        return index if index < _HIGHEST else _HIGHEST

    signature = types.float64(types.CPointer(types.float64), types.int64, types.float64, types.float64)
    with _cached() as cache:
        return numba.cfunc(signature, cache=cache, _nrt=False, **OPTIONS)(rank)
