"""Compiling with Numba: the policies' own formulas, and a disk cache that is never stale."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic, overload_method, register_jitable

from cutline import randomness
from cutline.errors import CutlineWarning
from cutline.policies.base import COMPILABLE
from cutline.policies.custom import LOWEST_INDEX, Custom
from cutline.policies.uniform import Uniform
from cutline.question import Floats

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy"}
# Counting references to the arrays in a tuple, and passing them field by field, costs far more than a pull.
_INNER_OPTIONS = {**_OPTIONS, "_nrt": False, "forceinline": True}


@functools.cache
def _cache_folder() -> str | None:
    """A folder named after all the source that a kernel can take in: Numba itself watches only one file."""
    package = Path(__file__).parents[1]
    patterns = (
        "randomness.py",
        "question.py",
        "evidence.py",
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


def kernel(function: _F) -> _F:
    """Compile a function that Python calls. It is cached on disk, and runs without the GIL."""
    folder, usual = _cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder or usual
    try:
        return cast(_F, numba.njit(function, cache=folder is not None, nogil=True, **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = usual


def inner(function: _F) -> _F:
    """Let kernels call a function, which stays plain Python for other callers. It can't make arrays."""
    return cast(_F, register_jitable(**_INNER_OPTIONS)(function))


def apart(function: _F) -> _F:
    """`inner`, for a large function that is not worth a copy at each call."""
    return cast(_F, register_jitable(**_OPTIONS, _nrt=False)(function))


def _score_method(self: Any, n: Any, mean: Any, variance: Any, threshold: Any) -> Any:
    return getattr(self.instance_class, "score", None)


def _rank_method(self: Any, n: Any, total: Any, squares: Any, out: Any, stratum: Any) -> Any:
    return getattr(self.instance_class, "rank", None)


_helper: Any
for _helper in (
    *COMPILABLE,
    randomness.scramble,
    randomness.branch,
    randomness.item_key,
    randomness.tie_rank,
):
    inner(_helper)
for _name, _method in (("score", _score_method), ("rank", _rank_method)):
    overload_method(types.BaseNamedTuple, _name, jit_options=_INNER_OPTIONS, strict=False)(_method)


@intrinsic  # type: ignore[untyped-decorator]
def _call_index(context: Any, address: Any, n: Any, mean: Any, variance: Any, threshold: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.DoubleType(), [ir.IntType(64), *[ir.DoubleType()] * 3])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return types.float64(types.int64, types.int64, *[types.float64] * 3), generate


class Foreign(NamedTuple):
    """A user's index function, reached by its address so that one cached kernel serves them all.

    `fault` gets the arguments at which it failed: an exception from a kernel can't carry them.
    """

    address: int
    fault: Floats

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        index: float = _call_index(self.address, n, mean, variance, threshold)
        if index != index:
            self.fault[0], self.fault[1], self.fault[2], self.fault[3] = n, mean, variance, threshold
            raise FloatingPointError
        return max(index, LOWEST_INDEX)


class PaddedUniform(NamedTuple):
    """Numba drops the `self` of a method when it is an empty tuple."""

    padding: int = 0

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        return _uniform_score(self, n, mean, variance, threshold)  # type: ignore[arg-type]


_uniform_score = inner(Uniform.score)


def c_function(formula: Custom) -> Any:
    """A user's function as one that compiled code can call, for as long as the result is kept."""
    try:
        function = getattr(formula.function, "py_func", formula.function)
        return numba.cfunc("float64(int64, float64, float64, float64)", **_OPTIONS)(function)
    except (NumbaError, TypeError, AttributeError):
        warnings.warn(
            f"Numba can't compile the policy {formula.name}, so it runs in Python, far more slowly. "
            "Keep to arithmetic and the math module for full speed.",
            CutlineWarning,
            stacklevel=2,
        )
        return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, *[ctypes.c_double] * 3)(_quiet(formula))


@contextmanager
def compilable_formula(formula: Any, function: Any) -> Iterator[Any]:
    """Give a formula in the form that kernels take. `function` is its `c_function`, if it is a user's."""
    if not isinstance(formula, Custom):
        yield PaddedUniform() if isinstance(formula, Uniform) else formula
        return
    address = ctypes.cast(getattr(function, "ctypes", function), ctypes.c_void_p).value
    assert address is not None
    fault = np.zeros(4)
    try:
        yield Foreign(address, fault)
    except FloatingPointError:
        formula.score(int(fault[0]), *fault[1:].tolist())  # Raises the error that a live study would.
        raise


def _quiet(formula: Custom) -> Callable[..., float]:
    """An exception can't cross compiled code, so it travels as NaN."""

    def call(*arguments: Any) -> float:
        try:
            return formula.score(*arguments)
        except Exception:
            return float("nan")

    return call
