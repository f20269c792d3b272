"""Vectors for numba kernels, of sixteen lanes unless they are whole rows (see ``rows.py``).

LLVM maps them onto whatever the processor has: one AVX-512 register, two of AVX2 or four of NEON. In a kernel,
``vectors(array)`` views the last axis in steps of 16, and its items work with ``+ - * /``, comparisons and the
functions below. Numbers mix in freely.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from zoo.ops._numba.compiling import kernel

LANES = 16
LOWEST = -3.4028234663852886e38
"""Where the search for a peak starts. From ``-inf``, a row of such scores would give NaN."""

# Inside kernels, numba's own type checker rules; mypy cannot follow its decorators.
intrinsic: Any = numba.extending.intrinsic

_INT32 = ir.IntType(32)


def round_up(size: int) -> int:
    """The next whole number of vectors, in lanes."""
    return -(-size // LANES) * LANES


class Vector(types.Type):
    def __init__(self, scalar: types.Type, lanes: int = LANES) -> None:
        self.scalar, self.lanes = scalar, lanes
        super().__init__(f"Vector({scalar}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.scalar).get_value_type(), vector.lanes))


FLOATS, WORDS = Vector(types.float32), Vector(types.uint32)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value, lanes: int = LANES) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, lanes)(None))


def call_llvm(builder: ir.IRBuilder, name: str, *args: ir.Value) -> ir.Value:
    """Call one of LLVM's float intrinsics, such as ``sqrt``."""
    name = f"llvm.{name}.v{LANES}{args[0].type.element.intrinsic_name}"
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _constant(scalar_type: ir.Type, *values: float) -> ir.Constant:
    return ir.VectorType(scalar_type, LANES)([scalar_type(value) for value in values] * (LANES // len(values)))


def _as_vector(context: Any, builder: ir.IRBuilder, value: ir.Value, given: types.Type, wanted: Vector) -> ir.Value:
    if isinstance(given, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, given, wanted.scalar), wanted.lanes)


def _define(functions: list[Any], on_floats: Any = None, on_words: Any = None, result: Vector | None = None) -> None:
    """Teach numba a function of two operands, at least one a vector, from emitters of its LLVM code."""

    def result_type(left: types.Type, right: types.Type) -> types.Type | None:
        vector = left if isinstance(left, Vector) else right
        fits = isinstance(vector, Vector) and all(
            side == vector or isinstance(side, types.Number) for side in (left, right)
        )
        return (result or vector) if fits else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        vector = next(side for side in signature.args if isinstance(side, Vector))
        operands = (_as_vector(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True))
        return (on_words if vector == WORDS else on_floats)(builder, *operands)

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for sides in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(function, *sides)(lower)


def _fusable(name: str) -> Callable[..., ir.Value]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def _compare(sign: str) -> tuple[Callable[..., ir.Value], Callable[..., ir.Value], Vector]:
    return (
        lambda builder, left, right: builder.fcmp_ordered(sign, left, right),
        lambda builder, left, right: builder.icmp_unsigned(sign, left, right),
        Vector(types.boolean),
    )


_define([operator.add, operator.iadd], _fusable("fadd"), ir.IRBuilder.add)
_define([operator.sub, operator.isub], _fusable("fsub"), ir.IRBuilder.sub)
_define([operator.mul, operator.imul], _fusable("fmul"), ir.IRBuilder.mul)
_define([operator.truediv, operator.itruediv], _fusable("fdiv"))
_define([operator.xor, operator.ixor], on_words=ir.IRBuilder.xor)
_define([operator.rshift], on_words=ir.IRBuilder.lshr)
_define([math.copysign], lambda builder, size, sign: call_llvm(builder, "copysign", size, sign))
_define([operator.lt], *_compare("<"))
_define([operator.gt], *_compare(">"))


def _unary(emit: Callable[[ir.IRBuilder, ir.Value], ir.Value]) -> Any:
    @intrinsic
    def function(typing: Any, vector: Any) -> Any:
        return vector(vector), lambda context, builder, signature, args: emit(builder, args[0])

    return function


def _emit_power_of_two(builder: ir.IRBuilder, exponent: ir.Value) -> ir.Value:
    biased = builder.add(builder.fptosi(exponent, ir.VectorType(_INT32, LANES)), _constant(_INT32, 127))
    return builder.bitcast(builder.shl(biased, _constant(_INT32, 23)), exponent.type)


sqrt = _unary(lambda builder, vector: call_llvm(builder, "sqrt", vector))
magnitude = _unary(lambda builder, vector: call_llvm(builder, "fabs", vector))
_nearest_whole = _unary(lambda builder, vector: call_llvm(builder, "rint", vector))
_power_of_two = _unary(_emit_power_of_two)


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """A float32 vector with ``number`` in every lane."""
    return FLOATS(number), lambda context, builder, signature, args: _as_vector(
        context, builder, args[0], number, FLOATS
    )


@intrinsic
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    vector = next((side for side in (chosen, otherwise) if isinstance(side, Vector)), FLOATS)

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        sides = (_as_vector(context, builder, args[side], signature.args[side], vector) for side in (1, 2))
        return builder.select(args[0], *sides)

    return vector(condition, chosen, otherwise), codegen


@intrinsic(prefer_literal=True)
def _swap(typing: Any, vector: Any, distance: Any) -> Any:
    partners = _constant(_INT32, *(lane ^ distance.literal_value for lane in range(LANES)))
    return vector(vector, distance), lambda context, builder, _, args: builder.shuffle_vector(
        args[0], args[0], partners
    )


@kernel
def sum_every(vector: Any, period: int) -> Any:
    """Give each lane the sum of the lanes a multiple of ``period`` (a power of two) away from it."""
    if period <= 8:
        vector += _swap(vector, 8)
    if period <= 4:
        vector += _swap(vector, 4)
    if period <= 2:
        vector += _swap(vector, 2)
    if period <= 1:
        vector += _swap(vector, 1)
    return vector


@kernel
def relu(vector: Any) -> Any:
    return where(vector < 0, 0, vector)  # NaN stays NaN


@kernel
def exp(x: Any) -> Any:
    """``e ** x`` for float32 lanes below 88, to a relative error of 2e-7."""
    x = where(x < -87, -87, x)
    doublings = _nearest_whole(x * 1.4426950408889634)
    r = x - doublings * 0.693359375 + doublings * 2.1219444005469057e-4  # ln 2 in two parts, the first exact
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))))
    return series * _power_of_two(doublings)


@kernel
def softmax_weight(score: Any, peak: Any) -> Any:
    """``e ** (score - peak)``, but exactly 0 where it could not count beside the peak's 1, as for ``-inf``."""
    below = score - peak
    return where(below < -60, 0, exp(below))


@intrinsic
def vectors(typing: Any, array: Any) -> Any:
    """View a contiguous array, whose last axis is a multiple of 16 long, as an array of vectors."""
    if array.layout != "C":
        return None
    viewed = types.Array(Vector(array.dtype), array.ndim, "C", aligned=False)

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        source, view = (
            context.make_array(array)(context, builder, args[0]),
            context.make_array(viewed)(context, builder),
        )
        shape, strides = cgutils.unpack_tuple(builder, source.shape), cgutils.unpack_tuple(builder, source.strides)
        lanes = source.itemsize.type(LANES)
        shape[-1], strides[-1] = builder.udiv(shape[-1], lanes), builder.mul(source.itemsize, lanes)
        data = builder.bitcast(source.data, view.data.type)
        populate_array(view, data, shape, strides, strides[-1], source.meminfo, source.parent)
        if context.enable_nrt:
            context.nrt.incref(builder, array, args[0])
        return view._getvalue()

    return viewed(array), codegen


def _move_part(context: Any, builder: ir.IRBuilder, signature: Any, args: Any, stored: ir.Value | None) -> ir.Value:
    """Store vector ``part`` of a matrix's row, or load it. Masks are slow without AVX-512, so a whole one has none."""
    matrix_type = signature.args[0]
    matrix = context.make_array(matrix_type)(context, builder, args[0])
    row, part = (context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2))
    column = builder.mul(part, part.type(LANES))
    left = builder.trunc(builder.sub(builder.extract_value(matrix.shape, 1), column), _INT32)
    kind = ir.VectorType(context.get_data_type(matrix_type.dtype), LANES)
    address = cgutils.get_item_pointer(context, builder, matrix_type, matrix, [row, column])
    address, loaded = builder.bitcast(address, kind.as_pointer()), cgutils.alloca_once_value(builder, kind(None))
    with builder.if_else(builder.icmp_signed(">=", left, _INT32(LANES)), likely=True) as (whole, ragged):
        with whole:
            if stored is None:
                builder.store(builder.load(address, align=1), loaded)
            else:
                builder.store(stored, address, align=1)
        with ragged:
            inside = builder.icmp_signed("<", _constant(_INT32, *range(LANES)), broadcast(builder, left))
            if stored is None:
                builder.store(_call_masked(builder, "load", kind, kind, address, _INT32(1), inside, kind(None)), loaded)
            else:
                _call_masked(builder, "store", kind, ir.VoidType(), stored, address, _INT32(1), inside)
    return builder.load(loaded)


def _call_masked(builder: ir.IRBuilder, name: str, kind: ir.VectorType, result: ir.Type, *args: ir.Value) -> ir.Value:
    name = f"llvm.masked.{name}.v{LANES}{kind.element.intrinsic_name}.p0"
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@intrinsic
def load_part(typing: Any, matrix: Any, row: Any, part: Any) -> Any:
    """Read vector ``part`` of a row of any length, with zeros past its end. A uint16 matrix holds bfloat16."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        loaded = _move_part(context, builder, signature, args, None)
        if matrix.dtype == types.uint16:
            bits = builder.shl(builder.zext(loaded, ir.VectorType(_INT32, LANES)), _constant(_INT32, 16))
            loaded = builder.bitcast(bits, context.get_value_type(FLOATS))
        return loaded

    return FLOATS(matrix, row, part), codegen


@intrinsic
def store_part(typing: Any, matrix: Any, row: Any, part: Any, vector: Any) -> Any:
    """The reverse of :func:`load_part`. bfloat16 is rounded to the nearest, ties to even."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        stored = args[3]
        if matrix.dtype == types.uint16:
            bits, sixteen = builder.bitcast(stored, ir.VectorType(_INT32, LANES)), _constant(_INT32, 16)
            half = builder.add(
                builder.and_(builder.lshr(bits, sixteen), _constant(_INT32, 1)), _constant(_INT32, 0x7FFF)
            )
            stored = builder.trunc(builder.lshr(builder.add(bits, half), sixteen), ir.VectorType(ir.IntType(16), LANES))
        _move_part(context, builder, signature, args, stored)

    return types.none(matrix, row, part, vector), codegen
