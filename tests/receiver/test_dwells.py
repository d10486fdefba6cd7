import numpy as np
import pytest

from receiver import Status
from receiver.experiments.changing_support import accuracy
from tests.support import noise, receive, receive_iq, tone

SLOT = 16 * 512


def test_dwells_do_not_change_the_world():
    assert [d.truth for d in receive(slots=30, dwells=4)[0]] == [
        d.truth for d in receive(slots=30)[0]
    ]


def test_later_dwells_turn_to_other_channels():
    decisions, _ = receive(policy="k-arm", noiseless=True, dwells=4, slots=20)
    assert {len(d.idle) + len(d.busy) for d in decisions} == {32}


@pytest.mark.parametrize("rollout", [0, 8])
def test_adaptive_beats_random_rows_given_twice_the_dwells(rollout):
    assert accuracy(4, 40, 7, policy="adaptive", rollout=rollout) > accuracy(
        8, 40, 7, policy="random"
    )


@pytest.mark.parametrize("snr", ["0:0", "0:60"])
def test_adaptive_is_safe(snr):
    score = receive(policy="adaptive", snr=snr, channels=32, branches=4, slots=300)[1].summary.score
    assert score.throughput > 10
    assert score.false_idle_rate <= 0.01
    assert score.miss_rate <= 0.05


def test_a_burst_in_one_dwell_makes_the_slot_busy(tmp_path, rng):
    iq = 4 * noise(rng, 10 * SLOT)
    iq[7 * SLOT + 2200 : 7 * SLOT + 3900] += 2 * tone(1700, 3 / 16)
    decisions = receive_iq(tmp_path, iq, snapshots=512, dwells=4)
    assert [d.busy for d in decisions] == [[]] * 7 + [[11]] + [[]] * 2
    assert [d.offset_s for d in decisions] == pytest.approx(np.arange(10) * SLOT / 1e6)


@pytest.mark.parametrize("dwell", range(4))
def test_bad_samples_in_any_dwell_spoil_the_slot(tmp_path, rng, dwell):
    iq = 4 * noise(rng, 10 * SLOT)
    iq[7 * SLOT + dwell * 2048 + 1000] = np.nan
    decision = receive_iq(tmp_path, iq, snapshots=512, dwells=4)[7]
    assert (decision.status, decision.idle) == (Status.INVALID_SAMPLES, [])
