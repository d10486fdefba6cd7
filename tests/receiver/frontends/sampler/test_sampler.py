"""The analog sampler, on the virtual radio's mixer."""

import time

import numpy as np
import pytest

from receiver import InputError, Receiver, RunError, Settings, Status
from receiver.frontends.sampler.control import SettingsMixer
from tests.support import receive
from tests.virtual_support import (
    DWELL_S,
    SAMPLER,
    assert_safe,
    calibrated,
    emulated,
    sampled,
    score,
    source,
)

pytestmark = pytest.mark.usefixtures("virtual_radio")


def test_the_calibrated_sampler_keeps_up_with_the_emulator(tmp_path):
    ideal, scene = emulated(4000)
    decisions = sampled(tmp_path, scene, SAMPLER, **calibrated(tmp_path))
    throughput, false_idles, misses = score(decisions, scene, DWELL_S)
    assert throughput >= 0.9 * score(ideal, scene, DWELL_S)[0]
    assert false_idles <= 0.01
    assert misses <= 0.025


@pytest.mark.parametrize("library", ["", ",patterns=4"])
@pytest.mark.parametrize("wrong", ["seed=2", "errors=0.8"])
def test_a_wrong_calibration_calls_nothing_and_says_so(tmp_path, caplog, library, wrong):
    options = calibrated(tmp_path, SAMPLER + library, noise=True)
    decisions, _ = receive(
        source=source(tmp_path, f"{SAMPLER}{library},{wrong}"), slots=60, **options
    )
    assert {decision.status for decision in decisions} == {Status.MODEL_MISMATCH}
    assert not any(decision.idle for decision in decisions)
    assert caplog.text.count("does not fit") == 1


def test_phases_that_drift_in_a_run_are_noticed(tmp_path):
    name = source(tmp_path, f"{SAMPLER},drift=2")
    decisions, _ = receive(source=name, slots=250, **calibrated(tmp_path))
    assert_safe([decision for decision in decisions if decision.offset_s < 2])
    assert_safe(decisions, 0)
    late = {decision.status for decision in decisions if decision.offset_s > 2 + 34 * DWELL_S}
    assert late == {Status.MODEL_MISMATCH}


def test_a_burst_far_shorter_than_the_slot_is_not_averaged_away(tmp_path):
    """Channel 5 sends for 32 snapshots in every 1,184, at a mean SNR of -4 dB."""
    scene = np.zeros((37 * 160, 32))
    scene[::37, 5] = 13
    name = source(tmp_path, f"{SAMPLER},slot=0.00032", scene)
    decisions = receive(source=name, slots=150, **calibrated(tmp_path))[0]
    mixed = [d for d in decisions if len(d.sensed) > 16 and 5 in d.sensed]
    assert len(mixed) > 20
    assert np.mean([5 in d.idle for d in mixed]) < 0.3 < np.mean([len(d.idle) > 12 for d in mixed])


def test_fixed_patterns_find_a_sparse_band(tmp_path):
    library = f"{SAMPLER},patterns=6"
    options = calibrated(tmp_path, library, noise=True)
    decisions, receiver = receive(source=source(tmp_path, library), slots=150, **options)
    assert receiver.run.noise_floor == "calibrated"
    assert_safe(decisions, 8)


def test_wrong_patterns_without_a_tone_to_check_them_call_nothing(tmp_path):
    class Board:
        channels, patterns = 32, 8

        def __init__(self, device):
            self.set_pattern = SettingsMixer(device).set_pattern

    library = f"{SAMPLER},patterns=8"
    options = calibrated(tmp_path, library, noise=True)
    _, scene = emulated(1200, p00=0.98, p10=0.38)
    decisions = sampled(tmp_path, scene, f"{library},seed=2", mixer=Board, **options)
    assert {decision.status for decision in decisions} == {Status.MODEL_MISMATCH}


def test_own_control_takes_the_weights(tmp_path):
    seen = []

    class Board:
        channels = 32

        def __init__(self, device):
            self.wires = SettingsMixer(device)

        def set_weights(self, weights):
            seen.append(np.abs(weights).max())
            self.wires.set_weights(weights)

    name = source(tmp_path, SAMPLER)
    assert_safe(receive(source=name, slots=100, mixer=Board, **calibrated(tmp_path))[0])
    assert len(seen) > 100
    assert seen == pytest.approx([1] * len(seen))


@pytest.mark.parametrize("stamps", [0, 1])
def test_samples_of_the_old_mixture_are_dropped(tmp_path, stamps):
    name = source(tmp_path, f"{SAMPLER},stale=0.001,stamps={stamps},timeouts=5,paced=1")
    decisions = []
    with Receiver(source=name, bind="none", slots=110, seed=1, **calibrated(tmp_path)) as receiver:
        for decision in receiver:
            decisions.append(decision)
            time.sleep(0.015)
    assert_safe(decisions)


def test_a_mixer_slower_than_its_settling_time_is_a_misfit(tmp_path):
    name, options = source(tmp_path, f"{SAMPLER},stale=0.02"), calibrated(tmp_path)
    assert not any(d.idle for d in receive(source=name, slots=60, **options)[0])
    assert_safe(receive(source=name, slots=100, mixer_settle="20ms", **options)[0])


def test_a_mixer_that_sticks_ends_the_run(tmp_path):
    name = source(tmp_path, f"{SAMPLER},stuck=0.5")
    with pytest.raises(RunError, match="did not take mixer_weights"):
        receive(source=name, slots=200, reconnect=0, **calibrated(tmp_path))


def test_settings_are_checked_against_the_mixers_own_channels(tmp_path):
    options = {"source": source(tmp_path, SAMPLER), "frontend": "mixer", "slots": 1}
    assert "channels" not in Settings(**options).to_toml()
    assert receive(p00=[0.9] * 32, **options)[1].run.channels == 32
    with pytest.raises(InputError, match="the mixer has 32 channels"):
        receive(channels=64, **options)


@pytest.mark.parametrize("options", [{}, {"band": "srd868"}])
def test_a_radio_behind_a_mixer_is_not_taken_for_a_tuner(tmp_path, options):
    with pytest.raises(InputError, match="add --frontend mixer"):
        receive(source=source(tmp_path, SAMPLER), slots=1, **options)
