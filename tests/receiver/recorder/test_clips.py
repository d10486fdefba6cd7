import json
import shutil
import subprocess

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from receiver import InputError
from receiver.frontends.interfaces import Reading
from receiver.frontends.recording import Recording
from receiver.recorder.down_converter import DownConverter
from receiver.recorder.ring import Ring
from tests.emission_support import listen
from tests.support import RECORDINGS, noise, receive, require, tone


def clips_in(folder):
    for path in sorted(folder.glob("*.sigmf-meta")):
        sigmf.validate.validate(meta := json.loads(path.read_text()))
        yield meta, np.fromfile(path.with_suffix(".sigmf-data"), np.complex64)


def keyed(length, cycles, start, end):
    return tone(length, cycles) * ((np.arange(length) >= start) & (np.arange(length) < end))


@given(st.lists(st.integers(0, 16), max_size=12), st.integers(-20, 200), st.integers(0, 40))
def test_the_ring_holds_the_latest_samples_and_zeros_elsewhere(sizes, first, count):
    ring, stream = Ring(16), np.arange(1, sum(sizes) + 1).astype(np.complex64)
    for piece in np.split(stream, np.cumsum(sizes, dtype=int)):
        ring.write(piece)
    held = range(max(len(stream) - 16, 0), len(stream))
    expected = [n + 1 if n in held else 0 for n in range(first, first + count)]
    assert ring.read(first, first + count).tolist() == expected


@pytest.mark.parametrize(
    ("center", "width"), [(0.123, 0.004), (-0.4, 0.05), (0.1, 0.3), (0.2, 0.9)]
)
def test_the_converter_keeps_its_band_in_phase_and_stops_the_rest(center, width):
    converter, ring = DownConverter(center, width), Ring(1 << 15)
    outside = width < 0.5 and tone(1 << 15, center + width / 2 + 0.16 / converter.step)
    ring.write((tone(1 << 15, inside := center + 0.3 * width) + outside).astype(np.complex64))
    found = np.concatenate([converter.convert(ring, *ends) for ends in ((20, 57), (57, 300))])
    expected = tone(300, (inside - converter.center) * converter.step)[20:]
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("end", [200_000, 700_000], ids=["short", "longer than the ring"])
def test_a_clip_holds_its_signal_alone_with_noise_before_and_after(tmp_path, rng, end):
    length = 800_000
    iq = noise(rng, length) + 3 * keyed(length, 0.2, 150_000, end) + 30 * tone(length, -0.3)
    listen(tmp_path, iq / 100, center="100M", clips=tmp_path / "clips")
    (_, carrier), (meta, samples) = clips_in(tmp_path / "clips")
    rate_hz, (capture,), (box,) = meta["global"]["core:sample_rate"], *list(meta.values())[1:]
    first, count = box["core:sample_start"], box["core:sample_count"]
    assert (first, len(samples) - count) == pytest.approx((2048, 4096), abs=2)
    assert capture["mabcss:offset_s"] + first / rate_hz == pytest.approx(0.15, abs=5e-4)
    assert count / rate_hz == pytest.approx(end / 1e6 - 0.15, abs=1e-3)
    assert "core:datetime" not in capture
    # One unbroken tone, at the amplitude and the frequency that it had.
    turned = samples * tone(len(samples), (capture["core:frequency"] - 100.2e6) / rate_hz)
    assert abs(turned[first : first + count].mean()) == pytest.approx(0.03, rel=0.02)
    assert np.mean(abs(samples[: first - 100]) ** 2) < 0.1e-4
    assert len(carrier) / rate_hz == pytest.approx(0.8, abs=0.001)


def test_the_limit_counts_what_was_there_and_removes_nothing(tmp_path, rng, caplog):
    (folder := tmp_path / "clips").mkdir()
    (folder / "old.sigmf-data").write_bytes(bytes(600_000))
    time = np.arange(1 << 20)
    iq = noise(rng, len(time)) + 3 * (time % 60_000 > 45_000) * tone(len(time), 0.2)
    heard = listen(tmp_path, iq / 100, clips=folder, clips_limit=1)
    assert 0.9e6 < sum(path.stat().st_size for path in folder.iterdir()) <= 1e6
    assert 3 < len(list(clips_in(folder))) < len(heard.emissions) == 17
    assert (folder / "old.sigmf-data").stat().st_size == 600_000
    assert caplog.text.count("--clips-limit") == 1


def test_a_clip_never_spans_lost_samples(tmp_path, rng, monkeypatch):
    read, losses = Recording.read, iter([0] * 40 + [100_000] + [0] * 100)
    monkeypatch.setattr(Recording, "read", lambda *a: Reading(read(*a).filled, next(losses)))
    iq = noise(rng, 700_000) + 3 * tone(700_000, 0.2)
    listen(tmp_path, iq / 100, clips=tmp_path / "clips", as_live=True, noise_floor=-58)
    (_, before), (meta, after) = (
        (meta, samples)
        for meta, samples in clips_in(tmp_path / "clips")
        if abs(meta["captures"][0]["core:frequency"] - 200e3) < 5e3
    )
    assert meta["captures"][0]["mabcss:offset_s"] > 0.1 + 41 * 0.008192
    for samples in (before, after):
        assert abs(samples[20:-20]).min() > 0.015


def test_what_has_no_samples_or_no_folder_is_refused(tmp_path, rng):
    with pytest.raises(InputError, match="--clips needs one wideband stream"):
        receive(clips=tmp_path / "clips")
    with pytest.raises(InputError, match="cannot save clips"):
        listen(tmp_path, noise(rng, 1 << 16), clips=tmp_path / "air.cf32")


@pytest.mark.skipif(not (RECORDINGS / "f007th.cu8").exists(), reason="needs the shared recordings")
def test_rtl_433_decodes_every_sensor_from_its_clip(tmp_path):
    require(shutil.which("rtl_433"), "rtl-433")
    receive(source=RECORDINGS / "f007th.cu8", rate="250k", clips=tmp_path)
    decoded = []
    for path in sorted(tmp_path.glob("*.sigmf-meta")):
        rate = round(json.loads(path.read_text())["global"]["core:sample_rate"])
        data = f"cf32:{path.stem}.sigmf-data"
        command = ["rtl_433", "-s", str(rate), "-F", "json", "-r", data]
        lines = subprocess.run(command, capture_output=True, cwd=tmp_path).stdout.splitlines()
        decoded += [json.loads(line) | {"time": 0} for line in lines[:1]]
    expected = (RECORDINGS / "f007th.json").read_text().splitlines()
    assert decoded == [json.loads(line) | {"time": 0} for line in expected]
