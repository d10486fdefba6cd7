"""Known scenes, from IQ file to decision."""

import numpy as np
import pytest

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import render_iq
from receiver import Status
from receiver.loop.visits import Visits
from tests.support import RECORDINGS, noise, receive_iq, score_recording, tone

SLOT = 16 * 128
both_ways = pytest.mark.parametrize("branches", [None, 4])


def background(rng, slots):
    """Noise of power 1 in each of 16 channels."""
    return 4 * noise(rng, slots * SLOT)


@pytest.mark.parametrize(
    ("channels", "branches", "found"), [(16, 16, 0.95), (15, 15, 0.95), (32, 4, 0.25)]
)
def test_a_rendered_scene_is_decoded(tmp_path, rng, channels, branches, found):
    occupancy = MarkovOccupancy(Scene(channels), rng)
    snr = np.array([occupancy.advance() for _ in range(150)])
    iq = np.concatenate([render_iq(row, 512, rng) for row in snr])
    decisions = receive_iq(tmp_path, iq, channels=channels, branches=branches, snapshots=512)
    assert len(decisions) == 150
    assert not any(snr[d.slot, d.idle].any() for d in decisions)
    assert sum(len(d.idle) for d in decisions[10:]) > found * (snr[10:] == 0).sum()


@pytest.mark.parametrize("position", [0, 0.25, 0.5, 3.4, 4.5, 7.5, 8, 8.3, 12, 14.5, 15, 15.5])
@pytest.mark.parametrize("start_slot", [0, 20])
def test_a_weak_narrow_signal_is_detected_anywhere(tmp_path, rng, position, start_slot):
    length = 16 * 1024
    carrier = tone(40 * length, (position - 8) / 16) * (
        np.arange(40 * length) >= start_slot * length
    )
    decisions = receive_iq(tmp_path, 4 * noise(rng, 40 * length) + 1.2 * carrier, snapshots=1024)
    nearest = {int(np.floor(position + 0.5)) % 16, int(np.ceil(position - 0.5))}
    assert not any(nearest & set(d.idle) for d in decisions[start_slot:])
    spike_like = (position, start_slot) == (8, 0)
    exact = [set(d.busy) == (set() if spike_like else nearest) for d in decisions[start_slot:]]
    assert np.mean(exact) > 0.94


@both_ways
@pytest.mark.parametrize("spike", [1.2, 100j])
def test_a_spike_alone_is_unknown(tmp_path, rng, branches, spike):
    iq = 4 * noise(rng, 60 * 16 * 256) + spike
    decisions = receive_iq(tmp_path, iq, branches=branches, snapshots=256)
    assert any(8 in d.sensed for d in decisions)
    assert not any(8 in d.idle + d.busy for d in decisions)
    assert np.mean([len(d.idle) for d in decisions[40:]]) > 8


@pytest.mark.parametrize(("amplitude", "position"), [(1.5, 0.2), (15, 0)])
def test_a_signal_beside_or_above_the_spike_is_busy(tmp_path, rng, amplitude, position):
    iq = background(rng, 40) + 10
    iq[20 * SLOT :] += amplitude * tone(20 * SLOT, position / 16)
    busy = [8 in d.busy for d in receive_iq(tmp_path, iq)]
    assert not any(busy[:19])
    assert all(busy[20:])


def test_a_spike_is_no_gap_between_visits(tmp_path, rng):
    visits = Visits(16)
    for decision in receive_iq(tmp_path, background(rng, 20) + 10, noise_floor=0):
        visits.add(decision)
    assert visits.longest_gap_slots == 1


def test_an_offset_far_below_min_snr_leaves_the_centre_idle(tmp_path, rng):
    decisions = receive_iq(tmp_path, background(rng, 60) + 1.2, min_snr=15)
    assert all(8 in d.idle for d in decisions[40:])


def test_one_channel_is_the_whole_band(tmp_path, rng):
    iq = noise(rng, 140 * 128)
    iq[130 * 128 :] += 2 * tone(10 * 128, 0.5)
    decisions = receive_iq(tmp_path, iq, channels=1)
    assert np.mean([d.idle == [0] for d in decisions[:129]]) > 0.9
    assert [d.busy for d in decisions[130:]] == [[0]] * 10


@both_ways
def test_a_burst_at_the_very_end_of_a_slot_belongs_to_it(tmp_path, rng, branches):
    iq = background(rng, 60)
    iq[51 * SLOT - 32 : 51 * SLOT] += 100 * tone(32, -3 / 16)
    decisions = receive_iq(tmp_path, iq, branches=branches)
    assert 5 not in decisions[50].idle
    assert decisions[49].idle


def test_a_loud_carrier_splashes_neither_at_the_start_nor_at_the_end(tmp_path, rng):
    decisions = receive_iq(tmp_path, background(rng, 10) + 1000 * tone(10 * SLOT, 3.1 / 16))
    assert [d.busy for d in decisions] == [[11]] * 10


@both_ways
@pytest.mark.parametrize("fill", [np.nan, np.inf, 0])
def test_bad_samples_give_unknown_and_leave_no_trace(tmp_path, rng, fill, branches):
    iq = background(rng, 80)
    iq[50 * SLOT + 300 : 51 * SLOT - 300] = fill
    decisions = receive_iq(tmp_path, iq, branches=branches)
    assert (decisions[50].status, decisions[50].idle, decisions[50].busy) == (
        Status.INVALID_SAMPLES,
        [],
        [],
    )
    assert all(d.status is Status.OK for d in decisions[51:])
    assert np.mean([len(d.idle) for d in decisions[51:]]) > 0.9 * np.mean(
        [len(d.idle) for d in decisions[30:50]]
    )


@pytest.mark.parametrize("start_slot", [0, 20])
def test_clipping_forbids_idle_and_allows_busy(tmp_path, rng, start_slot):
    iq = background(rng, 50)
    iq[start_slot * SLOT : 30 * SLOT] += 60 * tone((30 - start_slot) * SLOT, 0.191)
    decisions = receive_iq(tmp_path, iq.view(float).clip(-50, 50).view(complex))
    assert all(
        d.status is Status.CLIPPED and not d.idle and 11 in d.busy for d in decisions[start_slot:30]
    )
    assert np.mean([len(d.idle) for d in decisions[40:]]) > 15


@both_ways
def test_a_fall_in_gain_hides_no_signal(tmp_path, rng, branches):
    iq = background(rng, 120)
    iq[60 * SLOT :] += 3 * tone(60 * SLOT, -3 / 16)
    iq[60 * SLOT :] /= 3
    decisions = receive_iq(tmp_path, iq, branches=branches)
    assert not any(5 in d.idle for d in decisions[60:])
    assert np.mean([len(d.idle) for d in decisions[90:]]) > 5


@both_ways
def test_a_measured_floor_shows_a_full_band(tmp_path, rng, branches):
    decisions = receive_iq(tmp_path, 3 * background(rng, 60), branches=branches, noise_floor=0)
    assert not any(d.idle for d in decisions)
    assert all(d.busy == d.sensed for d in decisions[:4])


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="needs the off-air recordings; set MABCSS_DATA")
@pytest.mark.parametrize(
    # The second has steady spurs, up to 4 dB over the floor, in five of its sixteen channels.
    ("name", "clear"),
    [("f007th.cu8", 15), ("V16-beacon-NB-IoT-uplink.sigmf-data", 11)],
)
class TestOffAir:
    def test_direct_detection(self, name, clear):
        calls, idle_between_bursts = score_recording(name)
        assert len(calls) > 50
        assert "idle" not in calls
        assert calls.count("busy") >= 0.95 * len(calls)
        assert idle_between_bursts >= 0.9 * clear

    @pytest.mark.parametrize("seed", range(5))
    def test_four_branches(self, name, clear, seed):
        """Over the whole file, whose start goes on calibrating."""
        calls, idle_between_bursts = score_recording(name, branches=4, seed=seed)
        assert len(calls) > 50
        assert "idle" not in calls
        assert idle_between_bursts >= clear / 4
