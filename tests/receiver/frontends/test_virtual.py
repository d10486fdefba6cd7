"""The virtual radio through the real libSoapySDR: a tuner, a sampler, and their faults."""

import itertools
import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from channel_emulator.occupancy import MarkovOccupancy, Scene
from receiver import Health, InputError, Receiver, RunError, Settings, Status
from receiver.calibration.measuring import calibrate
from receiver.cli.main import cli
from receiver.frontends.sampler.control import SettingsMixer
from receiver.frontends.soapy import device as soapy_device
from receiver.frontends.soapy import reader
from receiver.frontends.soapy.device import SoapyDevice
from receiver.frontends.soapy.library import driver_of
from tests.support import receive, require

SAMPLER = "mixer=32,branches=4"
# A dwell at 100 kS/s: 1,024 snapshots, a batch of 64 and 1 ms of settling.
DWELL_S = 0.01188
BUSY = {3, 10, 21}
STEADY = [[10 * (channel in BUSY) for channel in range(32)]]
_serials = itertools.count()


@pytest.fixture(autouse=True)
def _tools():
    require(shutil.which("g++") and Path("/usr/include/SoapySDR").exists(), "libsoapysdr-dev, g++")


def source(folder, arguments="", scene=STEADY):
    path = folder / f"scene{next(_serials)}.txt"
    np.savetxt(path, scene, "%.5g")
    return f"soapy:driver=virtual,paced=0,scene={path},{arguments}".rstrip(",")


def calibrated(folder, arguments=SAMPLER, noise=False, **options):
    options = {"frontend": "mixer", "calibration": folder / "cal.json"} | options
    settings = Settings(source=source(folder, arguments), **options)
    for step in (False, True)[: 1 + noise]:
        calibrate(settings, step, pytest.fail)
    return options


@pytest.fixture(params=["tuner", "sampler"])
def rig(request, tmp_path):
    """Options for a run with these further arguments."""
    if request.param == "tuner":
        return lambda more: {"source": source(tmp_path, more), "channels": 32, "rate": "3.2M"}
    options = calibrated(tmp_path)
    return lambda more: {"source": source(tmp_path, f"{SAMPLER},{more}"), **options}


def assert_safe(decisions, least_idle=3):
    assert not any(BUSY & set(decision.idle) for decision in decisions)
    assert np.mean([len(decision.idle) for decision in decisions[-20:]]) >= least_idle


def score(decisions, scene, slot_s):
    """Truly idle calls a scene slot; the shares of idle calls, and of busy channels, missed."""
    right = wrong = sensed_busy = 0
    for decision in decisions:
        busy = scene[round(decision.offset_s / slot_s)] > 0
        wrong += busy[decision.idle].sum()
        right += (~busy[decision.idle]).sum()
        sensed_busy += busy[decision.sensed].sum()
    slots = round(decisions[-1].offset_s / slot_s) + 1
    return right / slots, wrong / max(right + wrong, 1), wrong / max(sensed_busy, 1)


def emulated(slots, seed=1, **chain):
    """The emulator's decisions, and the SNRs of the scene that it played."""
    options = {"channels": 32, "branches": 4, "slot_time": DWELL_S, "snapshots": 1024}
    decisions, receiver = receive(slots=slots, seed=seed, **options, **chain)
    rng = np.random.default_rng(seed).spawn(3)[0].spawn(3)[0]
    settings = receiver.settings
    occupancy = MarkovOccupancy(Scene(32, settings.p00, settings.p10, settings.snr), rng)
    scene = np.array([occupancy.advance() for _ in range(slots)])
    assert [row.nonzero()[0].tolist() for row in scene] == [d.truth for d in decisions]
    return decisions, scene


def sampled(folder, scene, arguments, **options):
    name = source(folder, f"{arguments},slot={DWELL_S}", scene)
    with Receiver(source=name, bind="none", seed=1, **options) as receiver:
        end_s = (len(scene) - 0.5) * DWELL_S
        return list(itertools.takewhile(lambda decision: decision.offset_s < end_s, receiver))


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


@pytest.mark.parametrize(
    "fault", ["short=53", "timeouts=3", "overflow=0.2", "gap=0.2", "overflow=0.2,stamps=0"]
)
def test_a_stream_fault_gives_no_false_idle(rig, fault):
    decisions, receiver = receive(slots=120, **rig(fault))
    assert_safe(decisions)
    loses = fault.startswith(("overflow", "gap"))
    assert (receiver.summary.lost_samples > 0) == loses
    assert any(decision.status is Status.LOST_SAMPLES for decision in decisions) == loses


@pytest.mark.parametrize("stamps", [0, 1])
def test_samples_of_the_old_mixture_are_dropped(tmp_path, stamps):
    name = source(tmp_path, f"{SAMPLER},stale=0.001,stamps={stamps},timeouts=5,paced=1")
    decisions = []
    with Receiver(source=name, bind="none", slots=60, seed=1, **calibrated(tmp_path)) as receiver:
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


@pytest.mark.parametrize("arguments", ["", f"{SAMPLER},errors=0"])
def test_clipping_allows_no_idle_call(tmp_path, arguments):
    options = {"frontend": "mixer"} if arguments else {"channels": 32}
    decisions, _ = receive(source=source(tmp_path, arguments), gain=80, slots=40, **options)
    assert {decision.status for decision in decisions} == {Status.CLIPPED}
    assert not any(decision.idle for decision in decisions)


def test_a_coerced_rate_is_the_one_reported(tmp_path):
    name = source(tmp_path, "coerce=1e6")
    decisions, receiver = receive(source=name, rate="2.4M", channels=32, slots=30)
    assert receiver.run.rate_hz == 2e6
    assert_safe(decisions, 28)


class Healths(list):
    def send(self, message, encoded):
        if isinstance(message, Health):
            self.append(message.device)


def test_a_radio_that_comes_back_keeps_what_was_learned(rig):
    states = Healths()
    decisions, receiver = receive(slots=150, sinks=[states], **rig("unplug=1.2,replug=0.7"))
    assert [state for state, _ in itertools.groupby(states)][-2:] == ["reconnecting", "streaming"]
    lost = [decision.status for decision in decisions].index(Status.LOST_SAMPLES)
    assert decisions[lost + 1].offset_s - decisions[lost - 1].offset_s > 0.7
    assert any(decision.idle for decision in decisions[lost + 1 : lost + 3])
    assert receiver.summary.ended == "slots"
    assert_safe(decisions)


@pytest.mark.parametrize("fault", ["unplug=0.1", "stall=0"])
def test_a_radio_that_stays_away_ends_the_run(rig, fault, monkeypatch):
    options, states = rig(fault), Healths()
    monkeypatch.setattr(reader, "SILENCE_S", 0.2)
    with pytest.raises(RunError, match=r"gave up after --reconnect 0\.6"):
        receive(reconnect=0.6, sinks=[states], **options)
    assert states[-2:] == ["reconnecting", "lost"]


@pytest.mark.parametrize("mixed", [False, True])
def test_with_a_measured_floor_an_evenly_full_band_is_busy(tmp_path, mixed):
    if mixed:
        options = calibrated(tmp_path, noise=True)
    else:
        options = {"calibration": tmp_path / "cal.json", "channels": 32}
        calibrate(Settings(source=source(tmp_path), antenna="load", **options), True, len)
    arguments = SAMPLER if mixed else ""
    decisions, receiver = receive(
        source=source(tmp_path, arguments, [[3] * 32]), slots=100, **options
    )
    assert receiver.run.noise_floor == "calibrated"
    assert not any(decision.idle for decision in decisions)
    assert all(decision.busy == decision.sensed for decision in decisions[-10:])
    assert_safe(receive(source=source(tmp_path, arguments), slots=100, **options)[0])


def test_a_recording_replays_with_its_measured_floor(tmp_path):
    options = {"calibration": tmp_path / "cal.json", "channels": 32}
    calibrate(Settings(source=source(tmp_path), antenna="load", **options), True, len)
    path, name = tmp_path / "full.sigmf-data", source(tmp_path, scene=[[3] * 32])
    live, _ = receive(source=name, slots=20, record=path, **options)
    replayed, _ = receive(source=path.with_suffix(".sigmf-meta"))
    assert [d.busy for d in replayed] == [d.busy for d in live] == [list(range(32))] * 20


def test_a_retune_arrives_after_its_stale_samples(tmp_path):
    name = source(tmp_path, "start=100e6,spacing=1e6,stale=0.001", [[0, 0, 0, 100]])
    out = np.empty((4, 500), np.complex64)
    with closing(SoapyDevice(Settings(rate="1M", center="100M"), name.partition(":")[2])) as device:
        device.start()
        assert device.tune(103e6) == 103e6
        assert [device.read(row, 100_000)[0] for row in out] == [500] * 4
    assert np.mean(np.abs(out) ** 2, axis=1) / 1e-4 == pytest.approx([1, 1, 101, 101], rel=0.25)


def test_a_late_reader_overflows():
    with closing(SoapyDevice(Settings(), "driver=virtual,queue=0.02")) as device:
        device.start()
        time.sleep(0.05)
        assert device.read(np.empty(100, np.complex64), 100_000) == (None, None)


def test_settings_read_back_into_the_run_message(tmp_path):
    options = {"gain": 30.3, "antenna": "load", "ppm": -3, "driver_settings": {"bias_tee": True}}
    settings = receive(source=source(tmp_path), slots=1, **options)[1].run.settings
    assert [settings[name] for name in options] == [30, "LOAD", -3, ("bias_tee=true",)]


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ("refuse=1e9", {"center": "2G"}, "tuned to 100000000 Hz"),
        ("", {"antenna": "TX"}, "it has RX, LOAD"),
        ("", {"driver_settings": "bias=true"}, "did not take bias=true"),
        ("", {"frontend": "mixer"}, "no mixer"),
        ("stale=1ms", {}, "plain number"),
        (SAMPLER, {"frontend": "mixer", "branches": 5}, "has 4 receive channels"),
        (SAMPLER, {"frontend": "mixer", "mixer": "nonesuch:Board"}, "cannot start --mixer"),
        (f"{SAMPLER},patterns=2", {"frontend": "mixer"}, "needs --calibration"),
    ],
)
def test_refusals_name_their_cause(tmp_path, arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        receive(source=source(tmp_path, arguments), slots=1, **options)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mabcss_calibration": 2}, "version 2"),
        ({"gain_db": 10}, "--gain 10"),
        ({"mixer": [[[[1, 0]]]]}, "another mixer"),
        ({"noise": -1}, "damaged"),
    ],
)
def test_a_calibration_of_something_else_is_refused(tmp_path, change, cause):
    options = calibrated(tmp_path)
    path = options["calibration"]
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        receive(source=source(tmp_path, SAMPLER), slots=1, **options)


def test_calibrate_overwrites_no_other_file(tmp_path):
    (tmp_path / "cal.json").write_text("notes")
    with pytest.raises(InputError, match="not a calibration"):
        calibrated(tmp_path)
    assert (tmp_path / "cal.json").read_text() == "notes"


def test_devices_probes_a_named_radio():
    result = CliRunner().invoke(cli, ["devices", f"soapy:driver=virtual,{SAMPLER}"])
    for fact in ("0 to 80 dB", "RX, LOAD", "bias_tee=false", "32 channels, any weights"):
        assert fact in result.output


def test_a_floor_holds_only_for_its_driver_settings(tmp_path, caplog):
    options = {"source": source(tmp_path), "calibration": tmp_path / "cal.json", "slots": 1}
    calibrate(Settings(driver_settings="bias_tee=true", **options), True, lambda action: None)
    assert "put the antenna back" in caplog.text
    assert receive(driver_settings="bias_tee=true", **options)[1].run.noise_floor == "calibrated"
    with pytest.raises(InputError, match="measured with 'virtual,bias_tee=true'"):
        receive(**options)


def test_settings_are_checked_against_the_mixers_own_channels(tmp_path):
    options = {"source": source(tmp_path, SAMPLER), "frontend": "mixer", "slots": 1}
    assert "channels" not in Settings(**options).to_toml()
    assert receive(p00=[0.9] * 32, **options)[1].run.channels == 32
    with pytest.raises(InputError, match="the mixer has 32 channels"):
        receive(channels=64, **options)


@pytest.mark.parametrize(
    "members", ["", ",serial[0]=1", ",driver[1]=a", ",driver[0]=a,serial[2]=1"]
)
def test_each_member_of_a_multi_radio_needs_a_driver(members):
    assert driver_of("driver=multi,driver[0]=a,driver[1]=a,serial[1]=2") == "multi"
    with pytest.raises(InputError, match="driver's name"):
        driver_of(f"driver=multi{members}")


@pytest.mark.parametrize("options", [{}, {"band": "srd868"}])
def test_a_radio_behind_a_mixer_is_not_taken_for_a_tuner(tmp_path, options):
    with pytest.raises(InputError, match="add --frontend mixer"):
        receive(source=source(tmp_path, SAMPLER), slots=1, **options)


def test_a_driver_that_hides_refusals_is_held_to_its_stated_range(monkeypatch):
    monkeypatch.setattr(soapy_device, "_HIDE_REFUSALS", ("virtual",))
    with closing(SoapyDevice(Settings(), "driver=virtual")) as device:
        assert device.tune(6e9) == 6e9
        with pytest.raises(InputError, match="does not reach 6100000000 Hz"):
            device.tune(6.1e9)
