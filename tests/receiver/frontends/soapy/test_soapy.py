"""The real libSoapySDR and its real RTL-SDR module, over a stand-in for librtlsdr."""

import itertools
import os

import numpy as np
import pytest

from tests.support import mabcss, read_log

RADIO = ["run", "--source", "soapy:driver=rtlsdr", "--bind", "none", "--channels", 32]
RADIO += ["--snapshots", 1024]
TUNING = ["--rate", "2.048M", "--center", "433.92M"]
STEADY_HZ, KEYED_HZ = (433.32e6, 434.22e6), 434.52e6


def listen_in(stand_in, folder, *arguments, **faults):
    result = mabcss(*RADIO, *arguments, "--log", folder / "log.jsonl", env=stand_in | faults)
    messages = read_log(folder / "log.jsonl")
    return result, messages[0], read_log(folder / "log.jsonl", "decision"), messages[-1]


def channel_at(run, frequency_hz):
    return int(np.abs(np.array(run["frequencies_hz"]) - frequency_hz).argmin())


@pytest.mark.parametrize(("rate_hz", "center_hz"), [(2.048e6, 433.92e6), (2.4e6, 433.7e6)])
def test_the_scene_is_found_at_its_frequencies(stand_in, tmp_path, rate_hz, center_hz):
    tuning = ["--rate", rate_hz, "--center", center_hz, "--gain", 20, "--ppm", 42]
    result, run, decisions, summary = listen_in(stand_in, tmp_path, *tuning, "--slots", 200)
    assert (result.returncode, result.stderr) == (0, "")
    assert (run["rate_hz"], run["center_hz"], run["settings"]["gain"]) == (rate_hz, center_hz, 20)
    assert (run["settings"]["ppm"], summary["lost_samples"]) == (42, 0)

    carriers_hz = np.array([*STEADY_HZ, KEYED_HZ])
    distance = np.abs(np.array(run["frequencies_hz"])[:, None] - carriers_hz).min(axis=1)
    heard = np.abs(np.array(run["frequencies_hz"]) - center_hz) < 0.42 * rate_hz
    clear = set(np.flatnonzero(heard & (distance > 0.75 * rate_hz / 32)))
    for decision in decisions:
        assert {channel_at(run, hz) for hz in STEADY_HZ} <= set(decision["busy"])
    listened = [d for d in decisions if d["offset_s"] > 0.52]
    assert np.mean([len(clear & set(d["idle"])) for d in listened]) > 0.95 * len(clear)
    keyed = [channel_at(run, KEYED_HZ) in decision["busy"] for decision in decisions]
    lengths_s = [len(list(same)) * run["slot_s"] for _, same in itertools.groupby(keyed)]
    assert len(lengths_s) >= 4
    assert lengths_s[1:-1] == pytest.approx([0.25] * (len(lengths_s) - 2), abs=2 * run["slot_s"])


def test_four_branches_keep_off_the_carriers(stand_in, tmp_path):
    _, run, decisions, _ = listen_in(
        stand_in, tmp_path, *TUNING, "--branches", 4, "--slots", 300, "--seed", 1
    )
    assert not any(channel_at(run, hz) in d["idle"] for d in decisions for hz in STEADY_HZ)
    # An eighth of the band at a time takes eight times as long to listen to.
    assert not any(d["idle"] for d in decisions if d["offset_s"] < 3.9)
    assert np.mean([len(d["idle"]) for d in decisions if d["offset_s"] > 4]) > 8


def test_an_overflow_is_counted_and_survived(stand_in, tmp_path):
    result, _, decisions, summary = listen_in(
        stand_in, tmp_path, *TUNING, "--slots", 250, STAND_IN_FLOOD_AT="30"
    )
    lost = [d for d in decisions if d["status"] == "lost-samples"]
    assert result.returncode == 0
    assert lost
    assert not any(d["idle"] or d["busy"] for d in lost)
    assert [d["slot"] for d in decisions] == list(range(250))
    assert (
        decisions[-1]["offset_s"] >= 249 * 0.016 + summary["lost_samples"] / 2.048e6 > 249 * 0.016
    )
    assert len(decisions[-1]["idle"]) > 20


def test_an_unplugged_radio_ends_the_run_with_its_log_whole(stand_in, tmp_path):
    result, _, decisions, summary = listen_in(
        stand_in, tmp_path, *TUNING, "--reconnect", 0, STAND_IN_UNPLUG_AFTER="30"
    )
    assert result.returncode == 1
    assert "stopped sending" in result.stderr
    assert (summary["ended"], summary["slots"]) == ("error", len(decisions))
    assert decisions


@pytest.mark.parametrize(
    ("arguments", "faults", "cause"),
    [
        ([], {"STAND_IN_ABSENT": "1"}, "no device opened for soapy:driver=rtlsdr"),
        (["--source", "soapy:driver=nonesuch"], {}, "nonesuch module"),
        (["--source", "soapy:serial=1"], {}, "driver's name"),
        (["--rate", "500k"], {}, "--rate 500000"),
        (["--center", "3G"], {}, "--center 3000000000"),
        (["--gain", "90"], {}, "--gain must be from 0 to 49.6"),
    ],
)
def test_refusals_name_their_cause(stand_in, arguments, faults, cause):
    radio = ["run", *RADIO[3:]] if "--source" in arguments else RADIO
    result = mabcss(*radio, "--slots", 1, *arguments, env=stand_in | faults)
    assert result.returncode == 2
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_devices_lists_and_probes_the_radio(stand_in):
    result = mabcss("devices", "soapy:driver=rtlsdr", env=stand_in)
    assert result.returncode == 0
    for fact in ("--source soapy:driver=rtlsdr,serial=", "0 to 49.6 dB", "biastee=false"):
        assert fact in result.stdout


def test_without_the_library_it_says_what_to_install():
    env = os.environ | {"MABCSS_SOAPY_LIBRARY": "/nonexistent/libSoapySDR.so"}
    result = mabcss(*RADIO, env=env)
    assert result.returncode == 2
    assert "apt install" in result.stderr
    assert mabcss("run", "--slots", 1, "--bind", "none", env=env).returncode == 0
