import numpy as np
import pytest

from receiver.dsp.bins import bin_levels, cell_means, channel_means


@pytest.mark.parametrize("size", [1, 3, 9])
def test_cells_and_bins_match_plain_numpy(size):
    power = np.random.default_rng(size).random(8 * size) + 0.1
    middle, bridged = 4 * size, power.copy()
    bridged[middle] = (power[middle - 1] + power[middle + 1]) / 2
    cells = np.roll(bridged, size // 2).reshape(8, size).mean(axis=1)
    assert cell_means(power, 8, middle, middle + 1) == pytest.approx(cells)
    logs = np.interp(np.arange(8 * size) / size, np.arange(8), np.log(cells), period=8)
    assert bin_levels(cells, size) == pytest.approx(np.exp(logs))


def test_a_channel_takes_each_bin_that_it_touches_and_none_beyond_the_band():
    means = channel_means(np.arange(8.0)[None], np.array([-5, -1.4, 2.6]), np.array([-3, 0.6, 4]))
    assert means.tolist() == [[0.5, 4, 7], [2, 3, 1]]
