"""Hops on radios that settle slowly, block, or sit behind a server, as the virtual one imitates."""

import time
from contextlib import closing

import numpy as np
import pytest

from receiver import Settings
from receiver.frontends.plans.tuner import Tuner
from receiver.frontends.soapy.device import SoapyDevice
from tests.support import receive
from tests.virtual_support import source

pytestmark = pytest.mark.usefixtures("virtual_radio")
# A carrier at the second has 100 times the band's noise, whose power is 1e-4.
QUIET_HZ, LOUD_HZ = 100e6, 103e6
BUSY = {2, 3, 21, 40, 66}


@pytest.fixture
def tuner_on(tmp_path):
    def make(arguments, settle_s=None, scene=((0, 0, 0, 100),)):
        name = source(tmp_path, f"start=100e6,spacing=1e6,{arguments}", scene)
        device = SoapyDevice(Settings(rate="1M"), name.partition(":")[2], hops=True)
        return closing(device), Tuner(device, settle_s, lambda: False)

    return make


def assert_hops_are_fresh(tuner, pause_s=0.0):
    out = np.empty(1000, np.complex64)
    for center_hz in (QUIET_HZ, LOUD_HZ) * 3:
        time.sleep(pause_s)
        assert tuner.capture(center_hz, out).center_hz == center_hz
        assert (np.mean(np.abs(out[:500]) ** 2) > 30e-4) == (center_hz == LOUD_HZ)


@pytest.mark.parametrize("stale_s", [0, 0.008, 0.03, 0.09, 0.15, 0.3])
def test_the_settling_time_is_measured(tuner_on, stale_s):
    device, tuner = tuner_on(f"stale={stale_s}")
    with device:
        tuner.measure_settling([QUIET_HZ, 101e6, 102e6, LOUD_HZ])
        assert stale_s <= tuner.settle_s <= 1.5 * stale_s + 0.01
        assert_hops_are_fresh(tuner)


def test_transmitters_that_key_do_not_shorten_it(tuner_on, rng):
    for slot_s in (0.003, 0.1, 0.3, 0.3, 0.3, 1):
        scene = 100 * (rng.random((50, 4)) < 0.4)
        device, tuner = tuner_on(f"stale=0.03,slot={slot_s}", scene=scene)
        with device:
            tuner.measure_settling([QUIET_HZ, 101e6, 102e6, LOUD_HZ])
        assert tuner.settle_s >= 0.03


def test_an_empty_band_leaves_the_cautious_allowance_and_says_so(tuner_on, caplog):
    device, tuner = tuner_on("stale=0.03")
    with device:
        tuner.measure_settling([QUIET_HZ, 101e6])
        assert_hops_are_fresh(tuner)
    assert "each hop waits 100 ms" in caplog.text


def test_a_given_time_is_raised_but_never_lowered(tuner_on, caplog):
    for given_s, expected_s in ((0.2, 0.2), (0.01, pytest.approx(0.05, abs=0.005))):
        device, tuner = tuner_on("stale=0.03", given_s)
        with device:
            tuner.measure_settling([QUIET_HZ, LOUD_HZ])
        assert tuner.settle_s == expected_s
    assert caplog.text.count("--retune is raised") == 1


def test_a_read_that_ignores_its_timeout_does_not_lengthen_a_hop(tuner_on):
    """To wait for an empty queue would drop 0.5 s a hop, where 4 or 5 batches of 4 ms will do."""
    device, tuner = tuner_on("paced=1,key=PlutoSDR,blocks=1,mtu=4000,stamps=0,queue=9", 0)
    with device:
        assert_hops_are_fresh(tuner, pause_s=0.02)
    assert tuner.reader.received < 6 * 250_000


def test_a_server_s_buffer_is_flushed_though_its_packets_are_small(tuner_on):
    """SoapyRemote sends each 64 ms batch of an RTL-SDR in packets of 714 samples."""
    device, tuner = tuner_on("paced=1,key=RTLSDR,mtu=714,burst=0.064,stamps=0,queue=9", 0)
    with device:
        assert_hops_are_fresh(tuner, pause_s=0.02)


@pytest.mark.parametrize("radio", ["stale=0.03", "key=SDRplay,filter=0.6e6"])
def test_a_slow_tuner_or_a_narrow_filter_gives_no_false_idle(tmp_path, radio):
    scene = [[10 * (channel in BUSY) for channel in range(70)]]
    name = source(tmp_path, f"start=863.05e6,spacing=1e5,{radio}", scene)
    options = {"rate": "2M", "band": "srd868", "policy": "sweep", "snapshots": 512}
    decisions, _ = receive(source=name, slots=60, **options)
    idle, busy = ({c for d in decisions for c in getattr(d, kind)} for kind in ("idle", "busy"))
    assert not idle & BUSY
    assert busy >= BUSY
    assert len(idle) > 50
