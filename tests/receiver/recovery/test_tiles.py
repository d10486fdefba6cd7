import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from receiver.recovery import tiles


@given(st.integers(1, 70), st.integers(8, 40), st.integers(1, 4), st.sampled_from([1, 32]))
def test_each_peak_is_the_largest_sum_over_tiles_that_overlap_by_half(rows, columns, widths, size):
    power = np.random.default_rng(rows).exponential(size=(rows, columns)).astype(np.float32)
    first, last, smallest = np.array([0, 3]), np.array([3, columns - 1]), min(size, rows)
    by_bin, sums, _ = tiles.accumulate(power, np.full(columns, 2, np.float32), first, last, 5)
    ratio = np.minimum(2 * power, 5)
    assert sums == pytest.approx(np.c_[ratio[:, :4].sum(1), ratio[:, 3:].sum(1)], rel=1e-5)

    found = tiles.peaks(by_bin, widths, smallest)
    assert len(found) == np.ceil(np.log2(rows)) + 1
    for d, w in np.ndindex(found.shape[:2]):
        length = min(2**d, rows)
        tops = [*range(0, rows - length, max(length // 2, 1)), rows - length]
        windows = np.lib.stride_tricks.sliding_window_view(ratio, (length, 2**w))
        expected = windows[tops].sum(axis=(2, 3)).max(axis=0) * (length * 2**w >= smallest)
        assert found[d, w, : len(expected)] == pytest.approx(expected, rel=1e-3, abs=1e-3)
