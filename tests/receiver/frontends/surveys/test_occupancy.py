"""From levels and bins to busy channels."""

import numpy as np
import pytest

from receiver import Receiver
from receiver.frontends.surveys.occupancy import automatic_threshold
from tests.receiver.frontends.surveys.support import (
    NAN,
    assert_reads,
    hop,
    log,
)
from tests.support import receive


def test_grouped_bins_are_busy_if_any_is_and_else_unknown_if_any_is(save):
    lines = [hop(40, 0, [0, 0, 0, 1]), hop(40, 1, ["nan", 1, "nan", 0])]
    assert_reads(save(lines), np.array([[0, 1, 1, NAN]]), channels=4)
    run = receive(source=save(lines), channels=2)[1].run
    assert run.frequencies_hz == [100_960_000, 103_520_000]


def test_the_threshold_in_force_is_reported(save):
    with Receiver(source=save(log()), bind="none") as receiver:
        assert receiver._front_end.band.stream.in_force == {"threshold": -34.75}


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
@pytest.mark.parametrize("averages", [1, 100])
def test_the_automatic_threshold_parts_noise_from_signals(rng, share, averages):
    busy = rng.random(20_000) < share
    levels = 10 * np.log10(rng.gamma(averages, 1 / averages, 20_000) + 300 * busy) - 70
    called = levels > automatic_threshold(levels)
    assert called[busy].all()
    assert called[~busy].mean() < 0.003
