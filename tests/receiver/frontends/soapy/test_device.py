"""Setting a radio up and probing it, through the real libSoapySDR on the virtual radio."""

import time
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from receiver import InputError, Settings
from receiver.cli.main import cli
from receiver.frontends.soapy import device as soapy_device
from receiver.frontends.soapy.device import SoapyDevice
from receiver.frontends.soapy.library import driver_of
from tests.support import receive
from tests.virtual_support import SAMPLER, assert_safe, source

pytestmark = pytest.mark.usefixtures("virtual_radio")


def test_a_coerced_rate_is_the_one_reported(tmp_path):
    name = source(tmp_path, "coerce=1e6")
    decisions, receiver = receive(source=name, rate="2.4M", channels=32, slots=30)
    assert receiver.run.rate_hz == 2e6
    assert_safe(decisions, 28)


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


def test_devices_probes_a_named_radio():
    result = CliRunner().invoke(cli, ["devices", f"soapy:driver=virtual,{SAMPLER}"])
    for fact in ("0 to 80 dB", "RX, LOAD", "bias_tee=false", "32 channels, any weights"):
        assert fact in result.output


@pytest.mark.parametrize(
    "members", ["", ",serial[0]=1", ",driver[1]=a", ",driver[0]=a,serial[2]=1"]
)
def test_each_member_of_a_multi_radio_needs_a_driver(members):
    assert driver_of("driver=multi,driver[0]=a,driver[1]=a,serial[1]=2") == "multi"
    with pytest.raises(InputError, match="driver's name"):
        driver_of(f"driver=multi{members}")


def test_a_driver_that_hides_refusals_is_held_to_its_stated_range(monkeypatch):
    monkeypatch.setattr(soapy_device, "_HIDE_REFUSALS", ("virtual",))
    with closing(SoapyDevice(Settings(), "driver=virtual")) as device:
        assert device.tune(6e9) == 6e9
        with pytest.raises(InputError, match="does not reach 6100000000 Hz"):
            device.tune(6.1e9)
