import numpy as np
import pytest

from receiver import Status
from receiver.experiments.changing_support import accuracy
from receiver.recovery.decision import Findings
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


def test_rollout_changes_some_choices():
    greedy, rollout = (
        receive(policy="adaptive", noiseless=True, dwells=2, rollout=r, slots=30)[0] for r in (0, 8)
    )
    assert [len(d.sensed) for d in greedy] != [len(d.sensed) for d in rollout]


@pytest.mark.parametrize("policy", ["adaptive", "myopic", "sweep"])
def test_bursts_that_ignore_the_slots_are_not_called_idle(tmp_path, rng, policy):
    slots = 300
    iq, busy = 4 * noise(rng, slots * SLOT), np.zeros((slots, 16), bool)
    for channel in (2, 5, 9, 12):
        for start in rng.integers(0, (slots - 1) * SLOT, 50):
            iq[start : start + 3000] += 8 * tone(3000, (channel - 8) / 16) * np.hanning(3000)
            busy[[(start + 1000) // SLOT, (start + 2000) // SLOT], channel] = True
    decisions = receive_iq(tmp_path, iq, snapshots=512, dwells=4, branches=4, policy=policy)
    wrong = np.concatenate([busy[d.slot, d.idle] for d in decisions])
    assert len(wrong) > 3 * slots
    assert wrong.mean() <= 0.01


def test_a_failed_dwell_withdraws_what_was_clear_before_it():
    def found(channels, log_ratio, status):
        values, decoded = np.full(2, log_ratio), np.full(2, float(status is Status.OK))
        return Findings(
            np.array(channels), values, values, values, values, decoded, decoded, status
        )

    joined = found([0, 1], -9.0, Status.OK).joined(
        found([1, 2], 0.0, Status.OVERLOADED), slotted=False
    )
    assert joined.log_ratio.tolist() == [-9, 0, 0]


def test_a_mixture_that_proves_nothing_cannot_outvote_an_unmixed_dwell():
    def found(log_ratio, proven):
        values, ones = np.array(log_ratio, float), np.ones(2)
        return Findings(np.arange(2), values, values, ones, ones, ones, proven * ones, Status.OK)

    unmixed, mixed = found([3, 3], 1), found([-9, -9], np.array([0, 1]))
    assert unmixed.joined(mixed, slotted=True).log_ratio.tolist() == [3, -6]
    assert mixed.joined(unmixed, slotted=True).log_ratio.tolist() == [3, -6]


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
