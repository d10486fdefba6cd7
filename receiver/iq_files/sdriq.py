"""Reads the header of SDRangel's recordings."""

import struct
import zlib
from datetime import UTC, datetime
from io import BufferedIOBase

from receiver.errors import InputError
from receiver.iq_files.description import Capture, Description

# The rate, the centre, the start, the bits of a value, a filler, and a CRC-32 of all those.
_HEADER = struct.Struct("<IQQI4xI")
_FORMATS = {16: "cs16", 24: "cs24in32"}
_LATEST_S = int(datetime(2200, 1, 1, tzinfo=UTC).timestamp())


def describe_sdriq(name: str, file: BufferedIOBase, size: int) -> Description:
    header = file.read(_HEADER.size).ljust(_HEADER.size)
    rate_hz, center_hz, start, bits, checksum = _HEADER.unpack(header)
    if checksum != zlib.crc32(header[:-4]) or bits not in _FORMATS or center_hz > 1e12:
        raise InputError(
            f"{name} has a damaged or an early SDRangel header; repair it with rescuesdriq"
        )
    # Earlier versions count the start in seconds, and later ones in milliseconds.
    start_ms = start * 1000 if start < _LATEST_S else start
    time_ns = start_ms * 10**6 if 0 < start_ms < 1000 * _LATEST_S else None
    capture = Capture(0, _HEADER.size, float(center_hz), time_ns)
    return Description(file, size, _FORMATS[bits], float(rate_hz) or None, (capture,))
