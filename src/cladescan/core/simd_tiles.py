"""More 16-lane operations: logarithms, bytes, and 16 by 16 transposes."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from cladescan.core.simd import (
    _FUSE,
    _INTEGERS,
    _VECTOR,
    LANES,
    _address,
    _instruction,
    _is_flat_float32,
    _lanes,
    _lanewise,
)

_BYTES = ir.VectorType(ir.IntType(8), LANES)
_LOG2_SERIES = (  # log2(1 + x) on [0, 1], highest power first.
    np.polynomial.Chebyshev.interpolate(lambda x: np.log2(1 + x), 6, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
)


def _constant(value: float) -> Any:
    return _VECTOR([float(np.float32(value))] * LANES)


@_instruction
def log2(_typing: Any, value: Any) -> Any:
    """log2 of each lane to within 1e-5; zero gives -127."""

    def emit(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(x, _INTEGERS)
        exponent = builder.sitofp(builder.lshr(bits, _INTEGERS([23] * LANES)), _VECTOR)
        fraction = builder.sitofp(builder.and_(bits, _INTEGERS([2**23 - 1] * LANES)), _VECTOR)
        fraction = builder.fmul(fraction, _constant(2.0**-23))
        series = _constant(_LOG2_SERIES[0])
        for term in _LOG2_SERIES[1:]:
            scaled = builder.fmul(series, fraction, flags=_FUSE)
            series = builder.fadd(scaled, _constant(term), flags=_FUSE)
        return builder.fadd(builder.fsub(exponent, _constant(127)), series)

    return _lanes(value), _lanewise(emit)


@_instruction
def lane_numbers(_typing: Any) -> Any:
    """0, 1, ..., 15."""
    return _lanes(), lambda *_call: _VECTOR([float(lane) for lane in range(LANES)])


@_instruction
def load_bytes(_typing: Any, array: Any, offset: Any) -> Any:
    """16 values of a C-contiguous uint8 array from a flat offset, as floats."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), _BYTES.as_pointer())
        return builder.uitofp(builder.load(address, align=1, typ=_BYTES), _VECTOR)

    fits = isinstance(array, types.Array) and array.dtype == types.uint8 and array.layout == "C"
    return (_lanes(array, offset), emit) if fits else None


@_instruction
def transpose_tile(_typing: Any, source: Any, offset: Any, out: Any) -> Any:
    """Write the transpose of the 16 vectors at a flat offset to the first 256 values of `out`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = _address(context, builder, signature, args)
        target = context.make_array(signature.args[2])(context, builder, args[2]).data
        target = builder.bitcast(target, _VECTOR.as_pointer())
        steps = [[ir.IntType(32)(row)] for row in range(LANES)]
        rows = [builder.load(builder.gep(start, step), align=4, typ=_VECTOR) for step in steps]
        zips = [
            _INTEGERS([half + lane // 2 + LANES * (lane % 2) for lane in range(LANES)])
            for half in (0, LANES // 2)
        ]
        for _ in range(4):  # Each perfect shuffle rotates the bits of (row, lane) by one.
            pairs = zip(rows[: LANES // 2], rows[LANES // 2 :], strict=True)
            rows = [builder.shuffle_vector(a, b, order) for a, b in pairs for order in zips]
        for row, step in zip(rows, steps, strict=True):
            builder.store(row, builder.gep(target, step), align=4)

    fits = _is_flat_float32(source) and _is_flat_float32(out)
    return (types.void(source, offset, out), emit) if fits else None
