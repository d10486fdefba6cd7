"""Setting a radio up and probing it, through the real libSoapySDR on the virtual radio."""

import ctypes.util
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from receiver import InputError, Settings
from receiver.cli.main import cli
from receiver.frontends.soapy import clock, identity, library
from receiver.frontends.soapy.controls import Controls
from receiver.frontends.soapy.device import SoapyDevice
from receiver.frontends.soapy.library import driver_of
from receiver.frontends.soapy.profiles import Profile
from tests.support import receive
from tests.virtual_support import SAMPLER, assert_safe, source

pytestmark = pytest.mark.usefixtures("virtual_radio")


def test_a_coerced_rate_is_the_one_reported(tmp_path):
    name = source(tmp_path, "coerce=1e6")
    decisions, receiver = receive(source=name, rate="2.4M", channels=32, slots=90)
    assert receiver.run.rate_hz == 2e6
    assert_safe(decisions, 27)


@pytest.mark.parametrize("overall_hz", [100e6, 100e6 + 42], ids=["SDRplay", "RTL-SDR"])
def test_the_centre_leaves_out_the_correction_whether_or_not_the_driver_adds_it(overall_hz):
    read_back = {(): overall_hz, (b"RF",): 100e6, (b"CORR",): 42}
    channels = SimpleNamespace(
        name="the radio",
        names=lambda function: ["RF", "CORR"],
        get=lambda function, *part: read_back[part],
    )
    assert Controls(channels, Profile())._center_hz() == 100e6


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


@pytest.mark.parametrize(
    ("key", "reached_hz", "beyond_hz"), [("other", 6e9, 6.1e9), ("AirspyHF", 31e6, 45e6)]
)
def test_no_radio_is_tuned_beyond_its_range(key, reached_hz, beyond_hz):
    """An Airspy HF+ has nothing from 31 to 60 MHz, and its driver echoes any frequency."""
    with closing(SoapyDevice(Settings(), f"driver=virtual,key={key}")) as device:
        assert device.tune(reached_hz) == reached_hz
        with pytest.raises(InputError, match=f"does not reach --center {beyond_hz:.0f}"):
            device.tune(beyond_hz)


@pytest.mark.parametrize(
    ("arguments", "rate", "heard_hz"),
    [
        ("", "4M", None),
        ("key=other", "4M", 3.2e6),
        ("key=SDRplay,filter=1.536e6", "4M", 1.536e6),
        ("key=bladeRF,filter=8e6", "8M", 6.4e6),
        ("key=bladeRF,filter=8e6", "4M", 2e6),
    ],
)
def test_the_filter_is_set_and_what_it_passes_is_stated(arguments, rate, heard_hz):
    """The virtual filter is `filter` wide or a quarter of that; others pass 80% of their rate."""
    with closing(SoapyDevice(Settings(rate=rate), f"driver=virtual,{arguments}")) as device:
        assert device.stream.heard_hz == heard_hz


def test_a_second_start_skips_what_waited_since_the_first(tmp_path):
    name = source(tmp_path, "paced=1,start=100e6,spacing=1e6,queue=9", [[0, 0, 0, 100]])
    out = np.empty(500, np.complex64)
    with closing(SoapyDevice(Settings(rate="1M", center="100M"), name.partition(":")[2])) as device:
        device.start()
        time.sleep(0.05)
        device.tune(103e6)
        device.start()
        assert device.read(out, 100_000)[0] == 500
    assert np.mean(np.abs(out) ** 2) / 1e-4 == pytest.approx(101, rel=0.25)


def test_a_radio_with_a_repeating_ring_is_refused_behind_a_server(monkeypatch):
    monkeypatch.setattr(identity, "soapy", SimpleNamespace(**vars(library)))
    identity.soapy.driver_of = lambda arguments: "remote"
    with pytest.raises(InputError, match="old samples as new through a server"):
        SoapyDevice(Settings(), "driver=virtual,key=HackRF")


def test_the_library_is_found_where_homebrew_puts_it(monkeypatch, tmp_path):
    """The loader of macOS knows neither the library's bare name nor Homebrew's folder."""
    assert "/opt/homebrew/lib" in library._FOLDERS
    real = next(Path("/usr/lib").glob("*/libSoapySDR.so.0.8"))
    (tmp_path / "libSoapySDR.dylib").symlink_to(real)
    monkeypatch.delenv(library.LIBRARY_VARIABLE, raising=False)
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: None)
    monkeypatch.setattr(library, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(library, "_FOLDERS", (tmp_path / "absent", tmp_path))
    assert library._first_that_loads().SoapySDR_getABIVersion().startswith(b"0.8")
    monkeypatch.setattr(library, "_FOLDERS", ())
    with pytest.raises(InputError, match="brew install"):
        library._first_that_loads()


def test_an_unknown_driver_s_rate_is_checked_against_the_clock(monkeypatch):
    monkeypatch.setattr(clock, "_TRIALS_S", (0.1,) * 3)
    device = SoapyDevice(Settings(rate="100k"), "driver=virtual,key=other,clock=0.5")
    with closing(device), pytest.raises(InputError, match="samples a second and not 100,000"):
        device.start()
