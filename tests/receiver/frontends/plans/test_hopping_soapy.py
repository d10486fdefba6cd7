"""Hopping through the real SoapyRTLSDR and its queue, over the stand-in for librtlsdr."""

import subprocess
import sys
from statistics import mode

import pytest

from tests.support import mabcss, read_log

RADIO = ["--source", "soapy:driver=rtlsdr", "--rate", "2.048M", "--bind", "none"]
BAND = "431.05M:437.05M:100k"
# The channels of 433.32, 434.22 and 434.52 MHz; the last is keyed.
STEADY, KEYED = {22, 31}, 34
# A reader this slow leaves the old tuning in the queue at each hop; an overflow would empty it.
DAWDLER = f"""
import sys, time
from receiver import Receiver
for _ in Receiver(source="soapy:driver=rtlsdr", rate="2.048M", band="{BAND}", policy="sweep",
                  slots=18, bind="none", log=sys.argv[1]):
    time.sleep(0.08)
"""


@pytest.fixture
def air(stand_in):
    return stand_in | {"STAND_IN_SPIKE": "6"}


def calls(log):
    """The channels ever idle and ever busy, having checked that no call is wrong."""
    decisions = read_log(log, "decision")
    idle, busy = ({c for d in decisions for c in d[kind]} for kind in ("idle", "busy"))
    assert not idle & STEADY
    assert busy >= STEADY
    # Noise alone gives a false alarm now and then; an old tuning would at every hop.
    ghosts = sum(len(set(d["busy"]) - STEADY - {KEYED}) for d in decisions)
    assert ghosts <= 1 + len(decisions) / 40
    return idle, busy


def test_a_queue_full_of_the_old_tuning_is_dropped(air, tmp_path):
    log = tmp_path / "log.jsonl"
    subprocess.run([sys.executable, "-c", DAWDLER, log], env=air, check=True, timeout=120)
    assert calls(log)[0] | {KEYED} == set(range(60)) - STEADY


def test_watch_dwells_on_the_carriers_through_an_overflow_and_a_refusal(air, tmp_path):
    log, faults = tmp_path / "log.jsonl", {"STAND_IN_FLOOD_AT": "500", "STAND_IN_TOP_MHZ": "436"}
    options = ["--band", BAND, "--policy", "watch", "--slots", 110, "--log", log]
    result = mabcss("run", *RADIO, *options, env=air | faults)
    assert result.returncode == 0
    assert "did not tune" in result.stderr
    idle, busy = calls(log)
    assert KEYED in idle & busy
    assert 59 not in idle
    assert sum(bool(d["busy"]) for d in read_log(log, "decision")) > 80


def test_an_unplug_ends_the_run_cleanly(air, tmp_path):
    log = tmp_path / "log.jsonl"
    options = ["--band", BAND, "--policy", "sweep", "--reconnect", 0, "--slots", 999, "--log", log]
    result = mabcss("run", *RADIO, *options, env=air | {"STAND_IN_UNPLUG_AFTER": "600"})
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "stopped sending" in result.stderr
    assert calls(log)[0]


def test_a_plan_that_fits_is_tuned_clear_of_the_spike(air, tmp_path):
    log = tmp_path / "log.jsonl"
    result = mabcss(
        "run", *RADIO, "--band", "433.25M:433.85M:100k", "--slots", 60, "--log", log, env=air
    )
    assert (result.returncode, result.stderr) == (0, "")
    # Samples that a loaded machine drops splash the carrier over a slot's other channels.
    last = [(tuple(d["busy"]), tuple(d["idle"])) for d in read_log(log, "decision")[-7:]]
    assert mode(last) == ((0,), (1, 2, 3, 4, 5))
    assert not any(0 in idle for _, idle in last)
