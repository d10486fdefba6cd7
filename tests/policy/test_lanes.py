import numpy as np
import pytest
from numba import njit

from policy import lanes


@pytest.mark.parametrize("width", [8, 20, 31])
def test_lanes_compute_as_numpy_does_and_touch_nothing_beyond(rng, width):
    @njit
    def compute(values):
        a, b = lanes.load(values, (0, 1), width), lanes.load(values, (1, 1), width)
        lanes.store(values, (2, 1), (2 - a) * b / (b + 0.5))
        mantissa, exponent = lanes.split(a)
        lanes.store(values, (3, 1), mantissa)
        lanes.store(values, (4, 1), exponent)
        return lanes.total(a)

    values = np.exp(rng.uniform(-9, 9, (5, width + 2))).astype(np.float32)
    edges, (a, b, result, mantissa, exponent) = values[:, [0, -1]], values[:, 1:-1]
    assert compute(values) == pytest.approx(a.sum(), rel=1e-5)
    np.testing.assert_allclose(result, (2 - a) * b / (b + 0.5), rtol=1e-5)
    assert (mantissa * 2**exponent == a).all()
    assert (abs(np.log2(mantissa)) <= 0.5).all()
    assert (values[:, [0, -1]] == edges).all()
