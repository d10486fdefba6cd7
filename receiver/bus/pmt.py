"""GNU Radio's polymorphic types (PMTs) as they travel: a type byte, then big-endian content."""

import struct
from collections.abc import Mapping, Sequence

import numpy as np

_TRUE, _FALSE, _SYMBOL, _INT32, _DOUBLE, _COMPLEX, _NIL, _PAIR = range(8)
_VECTOR, _DICT, _UNIFORM, _UINT64, _TUPLE, _INT64 = range(8, 14)
_CONSTANTS = {_TRUE: True, _FALSE: False, _NIL: None}
_NUMBERS = {_INT32: ">i", _DOUBLE: ">d", _COMPLEX: ">2d", _UINT64: ">Q", _INT64: ">q"}
# In the order of their codes.
_ELEMENTS = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", "c8", "c16")


def symbol(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack(">BH", _SYMBOL, len(encoded)) + encoded


def integer(value: int) -> bytes:
    return struct.pack(">Bq", _INT64, value)


def real(value: float) -> bytes:
    return struct.pack(">Bd", _DOUBLE, value)


def vector(values: Sequence[float | None], element: str) -> bytes:
    """`element` is a NumPy type, such as f4. None becomes NaN."""
    head = struct.pack(">BBIBx", _UNIFORM, _ELEMENTS.index(element), len(values), 1)
    return head + np.array(values, f">{element}").tobytes()


def pdu(metadata: Mapping[str, bytes], data: bytes) -> bytes:
    entries = (bytes((_DICT, _PAIR)) + symbol(key) + value for key, value in metadata.items())
    return b"".join((bytes((_PAIR,)), *entries, bytes((_NIL,)), data))


class Reader:
    """Reads one thing after another. Raises ValueError where the bytes are no PMT."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self.position = 0

    def _take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self._content):
            raise ValueError("it is cut short")
        return self._content[start : self.position]

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))

    def value(self) -> object:
        """Every kind of sequence becomes a tuple, but a uniform vector stays bytes."""
        (kind,) = self._take(1)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _NUMBERS:
            parts = self.unpack(_NUMBERS[kind])
            return complex(*parts) if kind == _COMPLEX else parts[0]
        if kind == _SYMBOL:
            return self._take(*self.unpack(">H")).decode(errors="replace")
        if kind in (_PAIR, _DICT):
            return self.value(), self.value()
        if kind in (_VECTOR, _TUPLE):
            return tuple(self.value() for _ in range(*self.unpack(">I")))
        if kind == _UNIFORM:
            element, count, padding = self.unpack(">BIB")
            if element < len(_ELEMENTS):
                return self._take(padding + count * np.dtype(_ELEMENTS[element]).itemsize)[padding:]
        raise ValueError("it holds an unknown type")
