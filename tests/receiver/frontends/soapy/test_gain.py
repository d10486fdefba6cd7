"""Gain, on drivers that cannot be run here. Their stages and ranges are as in their source."""

from types import SimpleNamespace

import pytest

from receiver import InputError, Settings
from receiver.frontends.soapy.gain import Gain
from receiver.frontends.soapy.profiles import profile_for

STAGES = {
    "SDRplay": {"IFGR": (20, 59), "RFGR": (0, 8)},
    "AirspyHF": {"LNA": (0, 6), "RF": (-48, 0)},
    "E4000": {"IF1": (-3, 6), "TUNER": (-1, 42)},
    "FC0012": {"TUNER": (-9.9, 19.2)},
    "unknown": {"Amp": (0, 20), "IF": (0, 30), "BB": (10, 40)},
}


class Elements(dict):
    """Channels that have only gain elements, and keep what they are set to."""

    name = "the radio"

    def __init__(self, ranges):
        self.ranges = ranges

    def names(self, function):
        return list(self.ranges)

    def ask(self, function, name=None):
        ends = function == "getGainElementRange" and self.ranges[name.decode()]
        return ends and SimpleNamespace(minimum=ends[0], maximum=ends[1])

    def set(self, function, what, name, value):
        self[name.decode()] = value

    def get(self, function, name):
        return self[name.decode()]


def fix(driver, gain):
    elements = Elements(STAGES[driver])
    facts = {"driver": "RTLSDR" if "TUNER" in elements.ranges else driver, "hardware": driver}
    gain_db, _ = Gain(elements, profile_for(facts)).fix(Settings(gain=gain).gain)
    return gain_db, elements


@pytest.mark.parametrize(
    ("driver", "gain", "gain_db", "settings"),
    [
        ("SDRplay", 0, 0, {"IFGR": 59, "RFGR": 4}),
        ("SDRplay", 39, 39, {"IFGR": 20, "RFGR": 4}),
        ("SDRplay", "IFGR=40,RFGR=4", 19, {"IFGR": 40, "RFGR": 4}),
        ("AirspyHF", 47, 48, {"RF": 0, "LNA": 0}),
        ("AirspyHF", {"lna": 6}, 30, {"RF": -24, "LNA": 6}),
        ("E4000", None, 20, {"TUNER": 19}),
        ("E4000", 41, 43, {"TUNER": 42}),
        ("FC0012", 0, 5.9, {"TUNER": -4}),
        ("unknown", None, 30, {"Amp": 0, "IF": 15, "BB": 25}),
        ("unknown", 60, 60, {"Amp": 0, "IF": 30, "BB": 40}),
        ("unknown", "amp=20 dB", 50, {"Amp": 20, "IF": 15, "BB": 25}),
    ],
)
def test_more_gain_is_more_and_an_amplifier_needs_its_name(driver, gain, gain_db, settings):
    assert fix(driver, gain) == (pytest.approx(gain_db), settings)


@pytest.mark.parametrize(
    ("gain", "cause"),
    [
        (49, "from 0 to 48 dB"),
        ("LNA=1", "it has LNA 0 to 6 in steps of 6"),
        ("RF=6", "no --gain RF=6"),
        ("VGA=6", "no --gain VGA=6"),
        ("LNA=6,lna=0", "each stage once"),
        ("LNA=on", "like LNA=24"),
        ([], "must be dB"),
    ],
)
def test_refusals_name_their_cause(gain, cause):
    with pytest.raises(InputError, match=cause):
        fix("AirspyHF", gain)


def test_stages_survive_a_config_file(tmp_path):
    (tmp_path / "run.toml").write_text(Settings(gain="lna=24, VGA=20").to_toml())
    assert Settings.load(tmp_path / "run.toml").gain == ("LNA=24", "VGA=20")
