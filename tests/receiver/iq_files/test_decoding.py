import struct

import numpy as np
import pytest

from receiver.dsp.decoding import SampleBuffer
from receiver.iq_files.formats import FORMATS

FRAMES = 77


def stored_and_meant(format, count, rng):
    """Numbers of the format's whole range, packed one by one."""
    size = format.value_bytes
    if format.kind == "f":
        numbers = rng.normal(size=count).astype(np.float32).tolist()
        form = "<>"[format.big_endian] + "fd"[size == 8]
        return b"".join(struct.pack(form, number) for number in numbers), np.array(numbers)
    half, signed = 2 ** (8 * size - format.spare_bits - 1), format.kind == "i"
    numbers = [-half, half - 1, 0, -1, *rng.integers(-half, half, count - 4).tolist()]
    order = "big" if format.big_endian else "little"
    stored = b"".join(
        (n + half * (not signed)).to_bytes(size, order, signed=signed) for n in numbers
    )
    return stored, (np.array(numbers) + 0.5 * (not signed)) / half


@pytest.mark.parametrize(("streams", "stream"), [(1, 0), (3, 1)])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_decodes_to_the_nearest_float(rng, name, streams, stream):
    format = FORMATS[name]
    stored, meant = stored_and_meant(format, FRAMES * streams * format.sample_values, rng)
    buffer, out = SampleBuffer(format, 100, streams, stream), np.empty(FRAMES, np.complex64)
    buffer.room(out)[:] = stored
    buffer.decode(out)
    parts = meant.reshape(FRAMES, streams, -1)[:, stream]
    expected = parts @ np.array([1, 1j])[: format.sample_values]
    np.testing.assert_array_equal(out, expected.astype(np.complex64))
