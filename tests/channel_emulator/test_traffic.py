import numpy as np
import pytest

from channel_emulator.traffic import Traffic
from tests.forecast_support import trace_of


def onsets(busy):
    return np.flatnonzero(busy[1:] & ~busy[:-1])


def test_a_beacon_keeps_its_period_to_within_a_slot():
    periods = []
    for channel in trace_of("beacons", 1, 1500).T:
        intervals = np.diff(onsets(channel))
        assert np.ptp(intervals) <= 2
        periods.append(intervals.mean())
    assert 8 <= min(periods) < max(periods) <= 121
    assert np.abs(periods - np.round(periods)).max() > 0.2


def test_a_tdma_channel_is_busy_for_an_eighth_to_a_half_of_its_frame_and_the_edges():
    shares = trace_of("tdma", 1, 1500, 64).mean(axis=0)
    assert 1 / 8 < shares.min() < 0.2
    assert 0.5 < shares.max() < 0.75


def test_a_hopper_is_always_on_one_channel_or_changing_between_two():
    busy = trace_of("hopper", 1, 1500)
    assert set(busy.sum(axis=1)) == {1, 2}
    assert busy.any(axis=0).all()


@pytest.mark.parametrize("kind", ["beacons", "tdma", "hopper"])
def test_schedules_change_at_the_slot_given(kind):
    same = trace_of(kind, 1, 400) == trace_of(kind, 1, 400, reschedule=200)
    assert same[:200].all()
    assert not same[200:230].all()


def test_only_the_markov_part_follows_the_chains(rng):
    traffic = Traffic(("beacons", "markov"), 6, None, rng)
    busy = np.array([traffic.step(np.ones(6, bool)) for _ in range(50)])
    assert busy.all(axis=0).tolist() == [False] * 3 + [True] * 3
