"""Measuring the virtual radio, and the file that keeps the result."""

import json

import pytest

from receiver import InputError, Settings
from receiver.calibration.measuring import calibrate
from tests.support import receive
from tests.virtual_support import SAMPLER, assert_safe, calibrated, source

pytestmark = pytest.mark.usefixtures("virtual_radio")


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


def test_a_floor_holds_only_for_its_driver_settings(tmp_path, caplog):
    options = {"source": source(tmp_path), "calibration": tmp_path / "cal.json", "slots": 1}
    calibrate(Settings(driver_settings="bias_tee=true", **options), True, lambda action: None)
    assert "put the antenna back" in caplog.text
    assert receive(driver_settings="bias_tee=true", **options)[1].run.noise_floor == "calibrated"
    with pytest.raises(InputError, match="measured with 'virtual,bias_tee=true'"):
        receive(**options)
