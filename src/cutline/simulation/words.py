"""Operations on a word of 64 yes/no values, which Numba doesn't offer. LLVM fits them to any processor."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

_BYTE, _WORD, _SINGLE = ir.IntType(8), ir.IntType(64), ir.FloatType()


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@intrinsic  # type: ignore[untyped-decorator]
def bit_length(context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(_WORD(64), builder.ctlz(*arguments, ir.IntType(1)(0)))

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def outside_lines(context: Any, word: Any, low: Any, low_slope: Any, high: Any, high_slope: Any) -> Any:
    """Set bit j if the ones among the first j + 1 bits are under low + low_slope·j, or over the high line.

    It works in single precision, on all 64 at once.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ones = builder.uitofp(_running_ones(builder, arguments[0]), ir.VectorType(_SINGLE, 64))
        singles = (builder.fptrunc(number, _SINGLE) for number in arguments[1:])
        low, low_slope, high, high_slope = (_spread(builder, number, _SINGLE, 1) for number in singles)
        places = _vector(_SINGLE, range(64))
        under = builder.fcmp_ordered("<", ones, builder.fadd(low, builder.fmul(low_slope, places)))
        over = builder.fcmp_ordered(">", ones, builder.fadd(high, builder.fmul(high_slope, places)))
        return builder.bitcast(builder.or_(under, over), _WORD)

    return types.uint64(types.uint64, *[types.float64] * 4), generate


def _running_ones(builder: Any, word: Any) -> Any:
    """For each bit: the ones up to it in its own byte, plus those in the bytes before."""
    masks = _vector(_BYTE, ((2 << place % 8) - 1 for place in range(64)))
    own = _ones_of_each(builder, builder.and_(_spread(builder, word, _BYTE, 8), masks))
    each = builder.bitcast(_ones_of_each(builder, builder.bitcast(word, ir.VectorType(_BYTE, 8))), _WORD)
    return builder.add(own, _spread(builder, builder.mul(each, _WORD(0x0101010101010100)), _BYTE, 8))


def _ones_of_each(builder: Any, bytes_: Any) -> Any:
    kind = ir.FunctionType(bytes_.type, [bytes_.type])
    count = get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{bytes_.type.count}i8")
    return builder.call(count, [bytes_])


def _spread(builder: Any, value: Any, kind: Any, parts: int) -> Any:
    """Cut a value into parts, and repeat each to fill 64 lanes."""
    cut = builder.bitcast(value, ir.VectorType(kind, parts))
    return builder.shuffle_vector(
        cut, cut, _vector(ir.IntType(32), (lane * parts // 64 for lane in range(64)))
    )


def _vector(kind: Any, values: Iterable[int]) -> Any:
    return ir.Constant(ir.VectorType(kind, 64), [kind(value) for value in values])
