"""The polyphase filter's inner loop, in explicit vectors.

Left to itself the compiler loads a sample and a weight for every product, and waits on memory.
Filtering several snapshots at once uses each load several times, and is twice as fast.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from receiver.dsp.grid import ROW_TAPS

TAPS = 16
#: The floats in a strip of columns, and the snapshots filtered together.
STRIP, GROUP = 32, 8
_LANES, _TAPS_HELD = 8, 4
_TILE_ROWS = 64
# Rows of up to this many floats lie close enough to share the cache.
_NARROW = 128
_packed: Any = types.StarArgTuple.from_types


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A function from an argument's number, a row and a column to a pointer to a vector there."""

    def at(argument: int, row: Any, column: Any) -> Any:
        array = context.make_array(signature.args[argument])(context, builder, arguments[argument])
        offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
        vector = ir.VectorType(ir.FloatType(), _LANES)
        return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

    return at


@intrinsic
def _filter_group(_: Any, tile: Any, taps: Any, out: Any, *places: Any) -> Any:
    """out[row + g, column:] = sum over t of taps[t, column:] * tile[top + g + t, left:]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        at = _vectors(context, builder, signature, arguments)
        top, left, row, column = (builder.extract_value(arguments[3], i) for i in range(4))
        number, fused = row.type, ["contract"]

        def filter_with(length: int) -> None:
            sums = [ir.Constant(ir.VectorType(ir.FloatType(), _LANES), None)] * GROUP
            for first in range(0, length, _TAPS_HELD):
                weights = [
                    builder.load(at(1, number(first + t), column), align=4)
                    for t in range(_TAPS_HELD)
                ]
                for down in range(GROUP + _TAPS_HELD - 1):
                    place = at(0, builder.add(top, number(first + down)), left)
                    samples = builder.load(place, align=4)
                    for t, weight in enumerate(weights):
                        if 0 <= down - t < GROUP:
                            product = builder.fmul(weight, samples, flags=fused)
                            sums[down - t] = builder.fadd(sums[down - t], product, flags=fused)
            for g, total in enumerate(sums):
                builder.store(total, at(2, builder.add(row, number(g)), column), align=4)

        shape = context.make_array(signature.args[1])(context, builder, arguments[1]).shape
        is_long = builder.icmp_signed("==", builder.extract_value(shape, 0), number(TAPS))
        with builder.if_else(is_long) as branches:
            for branch, length in zip(branches, (TAPS, ROW_TAPS), strict=True):
                with branch:
                    filter_with(length)

    return types.void(tile, taps, out, _packed(places)), generate


@intrinsic
def _copy(_: Any, source: Any, target: Any, *places: Any) -> Any:
    """One vector, from a row and column of `source` to a row and column of `target`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        at = _vectors(context, builder, signature, arguments)
        row, column, top, left = (builder.extract_value(arguments[2], i) for i in range(4))
        builder.store(builder.load(at(0, row, column), align=4), at(1, top, left), align=4)

    return types.void(source, target, _packed(places)), generate


@njit("void(f4[:, ::1], f4[:, ::1], f4[:, ::1])", cache=True)
def fold(rows: NDArray[np.float32], taps: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """out[m, c] = sum over t of taps[t, c] * rows[m + t, c], for TAPS or ROW_TAPS of them.

    `taps` and `out` must reach to a whole strip, and `out` to a whole group. Strips of wide rows
    are copied first, since rows a power of two apart evict each other from the cache. So are those
    that do not fill whole vectors and groups.
    """
    snapshots, columns = len(rows) - len(taps) + 1, rows.shape[1]
    tile = np.zeros((_TILE_ROWS + TAPS - 1, STRIP), np.float32)
    for row in range(0, snapshots, _TILE_ROWS):
        height = min(_TILE_ROWS, snapshots - row)
        if columns <= _NARROW and columns % _LANES == 0 and height % GROUP == 0:
            for top in range(row, row + height, GROUP):
                for column in range(0, columns, _LANES):
                    _filter_group(rows, taps, out, top, column, top, column)
            continue
        for column in range(0, columns, STRIP):
            if column + STRIP <= columns:
                for m in range(height + len(taps) - 1):
                    for left in range(0, STRIP, _LANES):
                        _copy(rows, tile, row + m, column + left, m, left)
            else:
                for m in range(height + len(taps) - 1):
                    for c in range(columns - column):
                        tile[m, c] = rows[row + m, column + c]
            for top in range(0, height, GROUP):
                for left in range(0, min(STRIP, columns - column), _LANES):
                    _filter_group(tile, taps, out, top, left, row + top, column + left)
