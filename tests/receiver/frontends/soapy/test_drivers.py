"""Debian's real RTL-SDR, HackRF and Airspy modules: what reaches their libraries, and the calls."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests import stand_ins
from tests.support import mabcss, read_log

SIZE = ["--channels", 20, "--snapshots", 2048]
# It pauses in the middle of each batch, and prints how many came twice: unguarded, then guarded.
DAWDLER = """
import time
import numpy as np
from receiver import Settings
from receiver.frontends.soapy.device import SoapyDevice
for guarded in (False, True):
    device = SoapyDevice(Settings(rate="20M"), "driver=hackrf")
    device.start()
    read, half = device.read if guarded else device._read_driver, np.empty(1 << 16, np.complex64)
    marks = []
    while len(marks) < 120:
        if read(half, 100_000)[0]:
            marks.append(half[:64].tobytes() + half[-64:].tobytes())
            time.sleep(0.008 * (len(marks) % 4 == 1))
    device.close()
    print(len(marks) - len(set(marks)))
"""


@pytest.fixture
def run(stand_in, tmp_path):
    """A whole run, having checked that no steady carrier was ever idle."""

    def run(driver, *arguments, slots=20, environment=stand_in, **faults):
        log, calls = tmp_path / "log.jsonl", tmp_path / "calls"
        log.unlink(missing_ok=True)
        calls.unlink(missing_ok=True)
        result = mabcss(
            *("run", "--source", f"soapy:driver={driver}", "--bind", "none", "--log", log),
            *("--slots", slots, *([] if "--band" in arguments else SIZE), *arguments),
            env=environment | {"STAND_IN_CALLS": str(calls)} | faults,
        )
        messages = read_log(log) if log.exists() else []
        decisions = [message for message in messages if message["type"] == "decision"]
        idle, busy = ({c for d in decisions for c in d[kind]} for kind in ("idle", "busy"))
        carriers = stand_ins.carriers(messages[0]) if messages else set()
        assert not idle & carriers
        calls = stand_ins.read_calls(calls)
        return SimpleNamespace(**locals(), status=result.returncode, stderr=result.stderr)

    return run


def test_the_hackrf_module_repeats_old_batches_and_none_gets_through(stand_in):
    environment = stand_in | {"STAND_IN_STALL_EVERY": "3"}
    counts = subprocess.check_output([sys.executable, "-c", DAWDLER], env=environment, timeout=60)
    unguarded, guarded = map(int, counts.split())
    assert unguarded > guarded == 0


def test_a_hopping_hackrf_calls_no_carrier_idle(run):
    band = ["--band", "2400M:2484M:1M", "--policy", "sweep", "--snapshots", 1024]
    seen = run("hackrf", "--rate", "20M", *band, slots=40)
    assert (seen.status, len(seen.carriers)) == (0, 5), seen.stderr
    assert seen.busy >= seen.carriers
    assert len(seen.idle) > 70
    assert set(seen.calls["set_amp_enable"]) == {0}


def test_the_correction_outlasts_every_tuning_and_offset_tuning_is_withheld(run):
    band = ["--band", "431.05M:437.05M:100k", "--policy", "sweep", "--snapshots", 512]
    options = ["--ppm", 42, "--driver-settings", "offset_tune=true"]
    seen = run("rtlsdr", *band, *options, STAND_IN_SETTLE_MS="30")
    assert seen.calls["set_freq_correction"] == [42]
    assert len(set(seen.calls["set_center_freq"])) > 3
    assert not seen.calls["set_bias_tee"]
    assert seen.stderr.count("switches the bias tee on") == 1
    assert seen.busy >= seen.carriers != set()


@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        (
            "rtlsdr",
            {"sample_rate": 2.048e6, "center_freq": 100e6, "tuner_bandwidth": 2.048e6}
            | {"tuner_gain_mode": 1, "tuner_gain": 240},
        ),
        (
            "hackrf",
            {"sample_rate": 10e6, "freq": 100e6, "baseband_filter_bandwidth": 7e6}
            | {"lna_gain": 16, "vga_gain": 20, "amp_enable": 0},
        ),
        (
            "airspy",
            {"samplerate": 2.5e6, "freq": 100e6, "lna_agc": 0, "mixer_agc": 0}
            | {"lna_gain": 8, "mixer_gain": 8, "vga_gain": 8},
        ),
    ],
)
def test_with_no_options_all_is_programmed_and_nothing_harmful(run, driver, expected):
    seen = run(driver, slots=2)
    assert {name: seen.calls[f"set_{name}"][-1] for name in expected} == expected
    assert not any(seen.calls["set_bias_tee"] + seen.calls["set_amp_enable"])
    assert (seen.status, set(seen.calls["start"]), seen.calls["start_tx"]) == (0, {1}, [])
    described = seen.messages[0]
    assert [described["rate_hz"], described["center_hz"]] == list(expected.values())[:2]


@pytest.mark.parametrize(
    ("gain", "stages", "gain_db"), [("102", [40, 62, 0], 102), ("lna=8,AMP=14", [8, 20, 1], 42)]
)
def test_a_hackrf_s_amplifier_is_on_only_by_name(run, gain, stages, gain_db):
    seen = run("hackrf", "--gain", gain, slots=1)
    reached = [seen.calls[f"set_{name}"] for name in ("lna_gain", "vga_gain", "amp_enable")]
    assert [set(values) for values in reached] == [{value} for value in stages]
    assert seen.messages[0]["settings"]["gain"] == gain_db


def test_a_hackrf_s_bias_tee_outlasts_the_stop_after_tuning_aside(run):
    """Without it an active antenna is deaf, and its band would be idle."""
    seen = run("hackrf", "--driver-settings", "bias_tx=true", slots=1)
    assert seen.calls["streamed_with_bias_tee"] == [1, 1]


def test_a_floor_is_refused_for_the_same_gain_in_other_stages(run, tmp_path):
    floor = {"mabcss_calibration": 1, "rate_hz": 10e6, "center_hz": 100e6, "gain_db": 36}
    floor |= {"noise": 0.004, "radio": "hackrf,LNA=16,VGA=20,AMP=0"}
    (path := tmp_path / "floor.json").write_text(json.dumps(floor))
    assert run("hackrf", "--calibration", path, slots=1).status == 0
    assert (
        "calibrate again" in run("hackrf", "--calibration", path, "--gain", "LNA=8,VGA=28").stderr
    )


@pytest.mark.parametrize("floor", [[], ["--noise-floor", -36.6]])
def test_a_channel_beyond_the_analog_filter_is_unknown(run, floor):
    """At 20 MS/s the filter passes 15 MHz, so of two carriers the one at 906.3 MHz is not heard."""
    seen = run("hackrf", "--rate", "20M", "--center", "915M", *floor, slots=600)
    assert seen.calls["set_baseband_filter_bandwidth"][-1] == 15e6
    assert seen.carriers == {1, 7}
    assert 7 in seen.busy
    assert not seen.idle & {0, 1, 2, 18, 19}
    assert len(seen.idle) > 8


@pytest.mark.parametrize(
    ("driver", "arguments", "faults", "cause"),
    [
        ("rtlsdr", ["--center", "14.2M"], {}, "tunes 26.3 MHz to 1.764 GHz"),
        ("rtlsdr", ["--center", "25M"], {}, "does not reach"),
        ("rtlsdr", [], {"STAND_IN_PRODUCT": "Blog V4"}, "mistunes an RTL-SDR Blog V4"),
        ("hackrf", ["--rate", "30M"], {}, "it has 1 MS/s to 20 MS/s"),
        ("hackrf", ["--center", "7.3G"], {}, "does not reach"),
        ("airspy", ["--rate", "2.048M"], {}, "it has 2.5 MS/s, 10 MS/s"),
    ],
)
def test_what_a_driver_would_only_echo_is_refused(run, driver, arguments, faults, cause):
    seen = run(driver, *arguments, **faults)
    assert (seen.status, len(seen.stderr.splitlines())) == (2, 1)
    assert cause in seen.stderr
    assert not seen.calls["start"]


def test_a_rate_that_the_clock_contradicts_ends_the_run_before_any_call(run):
    seen = run("airspy", "--rate", "2.5M", "--center", "433.92M", STAND_IN_STUCK_RATE="1")
    assert (seen.status, seen.decisions) == (2, [])
    measured_hz = float(seen.stderr.split("sends ")[1].split()[0].replace(",", ""))
    assert measured_hz == pytest.approx(10e6, rel=0.3)


def test_hf_is_heard_by_direct_sampling_or_by_a_v4_whose_library_knows_it(run, tmp_path):
    newer = stand_ins.build(tmp_path, ["rtlsdr"], ['-DKNOWN_PRODUCT="Blog V4"'])
    for seen in (
        run("rtlsdr", "--center", "14M", "--driver-settings", "direct_samp=2"),
        run("rtlsdr", "--center", "14M", environment=newer, STAND_IN_PRODUCT="Blog V4"),
    ):
        assert (seen.status, seen.stderr, seen.calls["set_center_freq"][-1]) == (0, "", 14e6)
        assert seen.busy >= seen.carriers != set()


@pytest.mark.parametrize(
    ("driver", "facts"),
    [
        ("rtlsdr", ["warning", "mistunes an RTL-SDR Blog V4", "1.8432 MHz at 2.048 MS/s"]),
        ("hackrf", ["7 MHz at 10 MS/s", "default 36 (LNA=16,VGA=20,AMP=0)", "bias_tx=false"]),
        ("airspy", ["2.5 MS/s, 10 MS/s; default 2.5 MS/s", "default 24 (LNA=8,MIX=8,VGA=8)"]),
    ],
)
def test_devices_shows_what_a_run_would_use(stand_in, driver, facts):
    environment = stand_in | {"STAND_IN_PRODUCT": "Blog V4"}
    shown = mabcss("devices", f"soapy:driver={driver}", env=environment).stdout
    assert [fact for fact in facts if fact not in shown] == []
    assert ("warning" in shown) == (driver == "rtlsdr")
    assert "offset_tune" not in shown
