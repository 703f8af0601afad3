"""Operations on words of 64 yes/no values, which Numba doesn't offer. LLVM fits them to any processor."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partialmethod
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from cutline.randomness import branch
from cutline.simulation.compiling import inner

_BYTE, _SHORT, _WORD, _SINGLE = ir.IntType(8), ir.IntType(16), ir.IntType(64), ir.FloatType()
# Multiplying by this puts in each byte the sum of the bytes under it.
_SUM_OF_EARLIER = 0x0101010101010100
# Comparing this many binary digits decides all of 512 values, seven times in eight.
_USUAL_DIGITS = 12


@inner
def compare_digit(random: Any, digit: Any, yes: Any, undecided: Any) -> tuple[Any, Any]:
    """A value is yes if a random fraction is under its chance. Compare their next binary digits.

    Each bit of `random` belongs to another value. Every bit of `digit` is the chance's.
    """
    return yes | (undecided & digit & ~random), undecided & ~(random ^ digit)


class _Words:
    """A word or eight in LLVM's code, with Python's operators, so that the usual formulas apply to them."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _apply(self, operation: str, other: Any) -> _Words:
        pair = [self.value, other.value if isinstance(other, _Words) else _WORD(int(other))]
        if pair[0].type != pair[1].type:
            pair = [_spread(self.builder, one, _WORD, 1, 8) if one.type == _WORD else one for one in pair]
        return _Words(self.builder, getattr(self.builder, operation)(*pair))

    __add__, __mul__ = partialmethod(_apply, "add"), partialmethod(_apply, "mul")
    __and__, __or__ = partialmethod(_apply, "and_"), partialmethod(_apply, "or_")
    __xor__, __rshift__ = partialmethod(_apply, "xor"), partialmethod(_apply, "lshr")

    def __invert__(self) -> _Words:
        return self._apply("xor", -1)


@intrinsic  # type: ignore[untyped-decorator]
def draw_words(context: Any, key: Any, first: Any, digits: Any, out: Any) -> Any:
    """Put in `out` the 8 words from number `first` on, as `yes_no_word` gives them, all at once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        key, first, digits, out = arguments
        numbers = _Words(builder, first) + _Words(builder, _vector(_WORD, range(8)))
        streams = branch(_Words(builder, key), numbers)
        none = _vector(_WORD, [0] * 8)

        def compare(first: _Words, count: int, yes: _Words, undecided: _Words) -> tuple[_Words, _Words]:
            for place in (first + step for step in range(count)):
                digit = _Words(builder, builder.ashr(builder.shl(digits, place.value), _WORD(63)))
                yes, undecided = compare_digit(branch(streams, place), digit, yes, undecided)
            return yes, undecided

        yes = _Words(builder, none)
        yes, undecided = compare(_Words(builder, _WORD(0)), _USUAL_DIGITS - 2, yes, ~yes)
        entry, loop, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(loop)
        builder.position_at_end(loop)
        starts = _WORD(_USUAL_DIGITS - 2), yes.value, undecided.value
        carried = [builder.phi(start.type) for start in starts]
        place, yes, undecided = (_Words(builder, value) for value in carried)
        yes, undecided = compare(place, 2, yes, undecided)
        place += 2
        for phi, start, later in zip(carried, starts, (place, yes, undecided), strict=True):
            phi.add_incoming(start, entry)
            phi.add_incoming(later.value, loop)
        still_open = builder.bitcast(builder.icmp_unsigned("!=", undecided.value, none), _BYTE)
        more = builder.icmp_unsigned("!=", still_open, _BYTE(0))
        builder.cbranch(builder.and_(more, builder.icmp_unsigned("<", place.value, _WORD(64))), loop, done)
        builder.position_at_end(done)
        builder.store(yes.value, _address(context, builder, signature.args[3], out, yes.value.type), align=8)

    return types.none(types.uint64, types.int64, types.uint64, out), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@intrinsic  # type: ignore[untyped-decorator]
def bit_length(context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(_WORD(64), builder.ctlz(*arguments, ir.IntType(1)(0)))

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def bits_of(context: Any, number: Any) -> Any:
    return types.uint64(types.float64), lambda context, builder, _, given: builder.bitcast(*given, _WORD)


@intrinsic  # type: ignore[untyped-decorator]
def float_of(context: Any, bits: Any) -> Any:
    double = ir.DoubleType()
    return types.float64(types.uint64), lambda context, builder, _, given: builder.bitcast(*given, double)


@intrinsic  # type: ignore[untyped-decorator]
def bits_outside_bounds(context: Any, word: Any, earlier: Any, low: Any, high: Any) -> Any:
    """Set bit j unless `earlier` plus the ones among the first j + 1 bits is from low[j] to under high[j]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ones = builder.zext(_running_ones(builder, arguments[0]), ir.VectorType(_SHORT, 64))
        ones = builder.add(ones, _spread(builder, builder.trunc(arguments[1], _SHORT), _SHORT, 1))
        low, high = (_load(context, builder, signature.args[k], arguments[k], ones.type) for k in (2, 3))
        under, over = builder.icmp_signed("<", ones, low), builder.icmp_signed(">=", ones, high)
        return builder.bitcast(builder.or_(under, over), _WORD)

    return types.uint64(types.uint64, types.int64, low, high), generate


@intrinsic  # type: ignore[untyped-decorator]
def bits_outside_lines(context: Any, word: Any, low: Any, low_slope: Any, high: Any, high_slope: Any) -> Any:
    """Set bit j if the ones in the first k = j + 1 bits are under low + low_slope·k, or over the other."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ones = builder.uitofp(_running_ones(builder, arguments[0]), ir.VectorType(_SINGLE, 64))
        places = _vector(_SINGLE, range(1, 65))
        return _outside(builder, (places, ones), (places, ones), arguments[1:])

    return types.uint64(types.uint64, *[types.float64] * 4), generate


@intrinsic  # type: ignore[untyped-decorator]
def bytes_near_lines(
    context: Any, words: Any, before: Any, low: Any, low_slope: Any, high: Any, high_slope: Any
) -> Any:
    """Set bit j if the running count of 8 words' ones may leave the lines within their j-th byte.

    `before` counts the ones before each word. The count is lowest if a byte's zeros come first, and highest
    if its ones do, so those two corners are tested. The slopes must lie in [0, 1].
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        eight, singles = ir.VectorType(_WORD, 8), ir.VectorType(_SINGLE, 64)
        words, before = (_load(context, builder, signature.args[k], arguments[k], eight) for k in (0, 1))
        own = _ones_of_each(builder, builder.bitcast(words, ir.VectorType(_BYTE, 64)))
        in_word = builder.mul(builder.bitcast(own, eight), _vector(_WORD, [_SUM_OF_EARLIER] * 8))
        before = builder.sitofp(
            builder.trunc(before, ir.VectorType(ir.IntType(32), 8)), ir.VectorType(_SINGLE, 8)
        )
        first = builder.fadd(
            builder.uitofp(builder.bitcast(in_word, own.type), singles), _spread(builder, before, _SINGLE, 8)
        )
        own = builder.uitofp(own, singles)
        lowest = builder.fsub(_vector(_SINGLE, range(8, 520, 8)), own), first
        highest = builder.fadd(_vector(_SINGLE, range(0, 512, 8)), own), builder.fadd(first, own)
        return _outside(builder, lowest, highest, arguments[2:])

    return types.uint64(words, before, *[types.float64] * 4), generate


def _outside(builder: Any, lowest: tuple[Any, Any], highest: tuple[Any, Any], lines: Any) -> Any:
    """Test 64 points (place, count) against the low line, and 64 against the high, in single precision."""
    singles = (builder.fptrunc(number, _SINGLE) for number in lines)
    low, low_slope, high, high_slope = (_spread(builder, number, _SINGLE, 1) for number in singles)

    lanes = low.type
    line = get_or_insert_function(builder.module, ir.FunctionType(lanes, [lanes] * 3), "llvm.fmuladd.v64f32")
    under = builder.fcmp_ordered("<", lowest[1], builder.call(line, [low_slope, lowest[0], low]))
    over = builder.fcmp_ordered(">", highest[1], builder.call(line, [high_slope, highest[0], high]))
    return builder.bitcast(builder.or_(under, over), _WORD)


def _load(context: Any, builder: Any, kind: Any, array: Any, vector: Any) -> Any:
    return builder.load(_address(context, builder, kind, array, vector), align=2)


def _address(context: Any, builder: Any, kind: Any, array: Any, vector: Any) -> Any:
    return builder.bitcast(context.make_array(kind)(context, builder, array).data, vector.as_pointer())


def _running_ones(builder: Any, word: Any) -> Any:
    """For each bit: the ones up to it in its own byte, plus those in the bytes before."""
    masks = _vector(_BYTE, ((2 << place % 8) - 1 for place in range(64)))
    own = _ones_of_each(builder, builder.and_(_spread(builder, word, _BYTE, 8), masks))
    each = builder.bitcast(_ones_of_each(builder, builder.bitcast(word, ir.VectorType(_BYTE, 8))), _WORD)
    return builder.add(own, _spread(builder, builder.mul(each, _WORD(_SUM_OF_EARLIER)), _BYTE, 8))


def _ones_of_each(builder: Any, bytes_: Any) -> Any:
    kind = ir.FunctionType(bytes_.type, [bytes_.type])
    count = get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{bytes_.type.count}i8")
    return builder.call(count, [bytes_])


def _spread(builder: Any, value: Any, kind: Any, parts: int, lanes: int = 64) -> Any:
    """Cut a value into parts, and repeat each to fill the lanes."""
    cut = builder.bitcast(value, ir.VectorType(kind, parts))
    return builder.shuffle_vector(
        cut, cut, _vector(ir.IntType(32), (lane * parts // lanes for lane in range(lanes)))
    )


def _vector(kind: Any, values: Iterable[int]) -> Any:
    constants = [kind(value) for value in values]
    return ir.Constant(ir.VectorType(kind, len(constants)), constants)
