"""Sixteen float32 lanes as one value inside kernels.

Numba's own vectoriser gives up on indirect rows and on many running sums. These intrinsics
emit LLVM vector instructions directly; LLVM splits them to the width that the CPU has.
Lanes combine with lanes or scalars through + - * /.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FUSE = ("contract",)  # Lets a * b + c become one instruction.

# The decorator rewrites each signature, which a type checker cannot follow.
_instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    padded = np.zeros(size + LANES, np.float32)
    skip = -padded.ctypes.data % (4 * LANES) // 4
    return padded[skip : skip + size].reshape(shape)


def _widened(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Every argument as a vector, scalars repeated across the lanes."""
    vectors = []
    for value, kind in zip(args, signature.args, strict=True):
        if kind != _lanes:
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _INTEGERS(None))
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: emit(
        builder, *_widened(context, builder, signature, args)
    )


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _is_flat_float32(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@_instruction
def load(_typing: Any, array: Any, offset: Any) -> Any:
    """The 16 values of a C-contiguous float32 array from a flat offset. Bounds are not checked."""
    if not _is_flat_float32(array):
        return None
    return _lanes(array, offset), lambda *call: call[1].load(_address(*call), align=4, typ=_VECTOR)


@_instruction
def store(_typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write 16 values where `load` reads them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return (types.void(array, offset, _lanes), emit) if _is_flat_float32(array) else None


@_instruction
def splat(_typing: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lanes(value), _lanewise(lambda _builder, vector: vector)


@_instruction
def where_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane: `then` if a < b, else `otherwise`."""
    return _lanes(a, b, then, otherwise), _lanewise(
        lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered("<", a, b), x, y)
    )


@_instruction
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane."""
    return _lanes(a, b), _lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


def _call(builder: Any, name: str, vector: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [vector])


@_instruction
def sqrt(_typing: Any, value: Any) -> Any:
    """The square root of each lane."""
    return _lanes(value), _lanewise(lambda builder, vector: _call(builder, "sqrt", vector))


@_instruction
def exp2(_typing: Any, value: Any) -> Any:
    """2^x in each lane for -126 < x < 127, to a relative 4e-6."""

    def emit(builder: Any, x: Any) -> Any:
        whole = _call(builder, "rint", x)
        rest = builder.fsub(x, whole)
        series = _VECTOR([0.0] * LANES)
        for power, factorial in reversed(list(enumerate((1, 1, 2, 6, 24, 120)))):
            term = _VECTOR([float(np.float32(np.log(2) ** power / factorial))] * LANES)
            series = builder.fadd(builder.fmul(series, rest, flags=_FUSE), term, flags=_FUSE)
        exponent = builder.shl(builder.fptosi(whole, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _VECTOR)

    return _lanes(value), _lanewise(emit)


def _folded(join: Callable[..., Any]) -> Any:
    """An instruction that joins all lanes into one number, two at a time."""

    def emit(builder: Any, vector: Any) -> Any:
        for shift in (8, 4, 2, 1):
            rotated = _INTEGERS([(lane + shift) % LANES for lane in range(LANES)])
            vector = join(builder, vector, builder.shuffle_vector(vector, vector, rotated))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_lanes), _lanewise(emit)


@_instruction
def lane_sum(_typing: Any, value: Any) -> Any:
    """The sum of the 16 lanes."""
    return _folded(lambda builder, a, b: builder.fadd(a, b))


@_instruction
def lane_min(_typing: Any, value: Any) -> Any:
    """The least of the 16 lanes."""
    return _folded(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))


def _define_arithmetic(name: str, *operators: Callable[..., Any]) -> None:
    @_instruction
    def apply(_typing: Any, a: Any, b: Any) -> Any:
        return _lanes(a, b), _lanewise(
            lambda builder, x, y: getattr(builder, name)(x, y, flags=_FUSE)
        )

    def resolve(a, b):  # type: ignore[no-untyped-def]  # Numba compares these two signatures.
        return (lambda a, b: apply(a, b)) if _lanes in (a, b) else None

    for python_operator in operators:
        overload(python_operator, jit_options={"forceinline": True})(resolve)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)
