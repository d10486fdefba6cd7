import numpy as np
import pytest

from receiver.dsp.buffers import aligned_zeros


@pytest.mark.parametrize("element", [np.uint8, np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(1,), (3, 5), (1039, 64)])
def test_buffers_start_on_a_cache_line(shape, element):
    for buffer in [aligned_zeros(shape, element) for _ in range(8)]:
        assert buffer.ctypes.data % 64 == 0
        np.testing.assert_array_equal(buffer, np.zeros(shape, element), strict=True)
