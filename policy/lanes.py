"""Short vectors of float32 for kernels, which stay in the processor's vector registers.

Left to itself, numba takes a loop over a few dozen values one at a time. `load` gives a vector that
takes + - * / with a number or another as wide. An index is that of the first value, and the rest
follow it in memory, unchecked.
"""

# mypy: allow-untyped-calls

import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FLAGS = ("contract", "reassoc", "nsz")
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_ROOT_HALF_BITS, _MANTISSA_BITS = 0x3F3504F3, 23


class _Lanes(types.Type):
    """It is kept in parts, since LLVM handles only widths that are powers of 2 well."""

    def __init__(self, width: int) -> None:
        sizes = [1 << bit for bit in reversed(range(width.bit_length())) if width >> bit & 1]
        self.parts = [ir.VectorType(_FLOAT, size) for size in sizes]
        super().__init__(f"Lanes{width}")


register_model(_Lanes)(
    lambda manager, lanes: models.PrimitiveModel(manager, lanes, ir.LiteralStructType(lanes.parts))
)


def _parts(builder: Any, value: Any) -> list[Any]:
    return [builder.extract_value(value, i) for i in range(len(value.type.elements))]


def _pick(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(places))(places))


def _addresses(context: Any, builder: Any, signature: Any, args: Any, lanes: Any) -> Iterator[Any]:
    kind, index_kinds = signature.args[:2]
    index = [
        context.cast(builder, value, value_kind, types.intp)
        for value, value_kind in zip(
            cgutils.unpack_tuple(builder, args[1]), index_kinds, strict=True
        )
    ]
    array = context.make_array(kind)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    for part in lanes.parts:
        yield builder.bitcast(first, part.as_pointer())
        first = builder.gep(first, [_INT(part.count)])


def _holds_lanes(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_: Any, array: Any, index: Any, width: Any) -> Any:
    if not (_holds_lanes(array) and isinstance(width, types.IntegerLiteral)):
        return None
    lanes = _Lanes(width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args, lanes)
        return cgutils.pack_struct(builder, [builder.load(each, align=4) for each in addresses])

    return lanes(array, index, width), emit


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, signature, args, lanes)
        for part, address in zip(_parts(builder, args[2]), addresses, strict=True):
            builder.store(part, address, align=4)

    return (types.void(array, index, lanes), emit) if _holds_lanes(array) else None


def _total(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, *rest = _parts(builder, args[0])
        while (size := first.type.count) > 1:
            low, high = (_pick(builder, first, [*range(i, i + size // 2)]) for i in (0, size // 2))
            first = builder.fadd(low, high)
            if rest and rest[0].type == first.type:
                first = builder.fadd(first, rest.pop(0))
        return builder.extract_element(first, _INT(0))

    return types.float32(lanes), emit


def _split(_: Any, lanes: Any) -> Any:
    """Of positive values: mantissas within a factor of sqrt 2 of 1, and exponents of 2."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mantissas, exponents = [], []
        for part in _parts(builder, args[0]):
            whole = ir.VectorType(_INT, part.type.count)
            bits, shift = builder.bitcast(part, whole), whole(_MANTISSA_BITS)
            exponent = builder.ashr(builder.sub(bits, whole(_ROOT_HALF_BITS)), shift)
            bits = builder.sub(bits, builder.shl(exponent, shift))
            mantissas.append(builder.bitcast(bits, part.type))
            exponents.append(builder.sitofp(exponent, part.type))
        both = [cgutils.pack_struct(builder, parts) for parts in (mantissas, exponents)]
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(lanes, 2)(lanes), emit


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch a value from memory, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            next(_addresses(context, builder, signature, args, _Lanes(1))), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To be read, into the nearest cache, as data.
        builder.call(fetch, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, index), emit


prefetch: Any = intrinsic(_prefetch)
load: Any = intrinsic(prefer_literal=True)(_load)
store: Any = intrinsic(_store)
total: Any = intrinsic(_total)
split: Any = intrinsic(_split)


def _result(first: Any, second: Any) -> Any:
    for lanes, other in ((first, second), (second, first)):
        if isinstance(lanes, _Lanes) and (other == lanes or isinstance(other, types.Number)):
            return lanes
    return None


def _define(operation: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = []
        for value, kind in zip(args, signature.args, strict=True):
            if isinstance(kind, _Lanes):
                operands.append(_parts(builder, value))
                continue
            number = context.cast(builder, value, kind, types.float32)
            one = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), number, _INT(0))
            operands.append(
                [_pick(builder, one, [0] * p.count) for p in signature.return_type.parts]
            )
        operate = getattr(builder, instruction)
        results = [operate(*pair, flags=_FLAGS) for pair in zip(*operands, strict=True)]
        return cgutils.pack_struct(builder, results)

    type_callable(operation)(lambda context: lambda first, second: _result(first, second))
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
