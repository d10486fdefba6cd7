"""The files of KiwiSDR, SDRangel and URH, written as their makers' source writes them."""

import binascii
import struct
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from receiver import InputError, Settings
from receiver.frontends.recording import Recording
from tests.receiver.iq_files.support import chunk, samples_of, wav
from tests.support import RECORDINGS, STORED


def kiwi(blocks, times_s):
    stamps = (struct.pack("<BBII", 0, 0, *divmod(round(t * 1e9), 10**9)) for t in times_s)
    pairs = zip(stamps, blocks, strict=True)
    return wav(*(chunk(b"kiwi", stamp) + chunk(b"data", block.tobytes()) for stamp, block in pairs))


def opened(path):
    return closing(Recording(Settings(source=path), lambda: False, lambda stream: None))


@given(st.lists(st.integers(1, 600), min_size=1, max_size=12), st.integers(0, 3))
def test_kiwi_chunks_of_any_length_are_joined(tmp_path_factory, lengths, cut):
    stored = np.random.default_rng(1).integers(-30_000, 30_000, (sum(lengths) + 2, 2), "i2")
    content = kiwi(np.split(stored, np.cumsum(lengths)), np.zeros(len(lengths) + 1))
    (path := tmp_path_factory.getbasetemp() / "kiwi.wav").write_bytes(content[: -cut or None])
    samples, stream = samples_of(path)
    assert np.array_equal(samples.view("f4") * 32768, stored[: -1 if cut else None].ravel())
    assert stream.samples == len(samples)


@pytest.mark.parametrize(
    ("jump_s", "lost"), [(0, 0), (1e-5, 0), (1024e-6, 1024), (9000, 1), (-1, 1)]
)
def test_a_jump_in_kiwis_clock_is_lost_time(tmp_path, jump_s, lost):
    """The first two stamps are stale, and the GPS week ends on the way."""
    times_s = (604800 + 512e-6 * np.arange(-4, 4) + jump_s * (np.arange(8) > 5)) % 604800
    times_s[:2], times_s[4] = (0, 358742.5), 1e-9
    (tmp_path / "a.wav").write_bytes(kiwi(np.ones((8, 1024), "i2"), times_s))
    with opened(tmp_path / "a.wav") as recording:
        readings = [recording.read(np.empty(512, np.complex64)) for _ in range(8)]
    assert [(r.filled, r.lost) for r in readings] == [(512, lost * (i == 6)) for i in range(8)]


def test_kiwis_chunks_take_no_memory(tmp_path):
    def peak_bytes(chunks):
        times_s = 9 + 16e-6 * np.arange(chunks)
        (tmp_path / "a.wav").write_bytes(kiwi(np.ones((chunks, 32), "i2"), times_s))
        tracemalloc.start()
        with opened(tmp_path / "a.wav") as recording:
            assert recording.stream.samples == 16 * chunks
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(10)
    assert peak_bytes(20_000) < peak_bytes(2000) + 50_000


def test_a_broken_chain_of_kiwi_chunks_is_refused(tmp_path):
    content = kiwi(np.ones((3, 1024), "i2"), [0, 0, 0])
    (tmp_path / "a.wav").write_bytes(content[:3000] + content[3004:])
    with pytest.raises(InputError, match="byte 4,184 does not start a KiwiSDR chunk"):
        samples_of(tmp_path / "a.wav")


def test_the_real_kiwi_recording_is_read_whole_and_without_gaps():
    if not (path := RECORDINGS / "20200813T065220Z_77500_HB9ODP_iq.wav").exists():
        pytest.skip("needs the shared recordings")
    stored = np.fromfile(path, [("headers", "V26"), ("iq", "<i2", 1024)], offset=36)["iq"]
    with opened(path) as recording:
        reading = recording.read(out := np.empty(stored.size // 2, np.complex64))
    assert (reading.filled, reading.lost) == (recording.stream.samples, 0)
    assert np.array_equal(out.view("f4") * 32768, stored.ravel())


def sdriq(bits, start, data):
    header = struct.pack("<IQQII", 2_400_000, 5_800_000_000, start, bits, 0)
    return header + struct.pack("<I", binascii.crc32(header)) + data


@pytest.mark.parametrize(("bits", "word"), [(16, "<i2"), (24, "<i4")])
@pytest.mark.parametrize(("start", "time_ms"), [(10**9, 10**12), (10**12 + 250, 10**12 + 250)])
def test_sdrangels_header_and_scale(tmp_path, values, bits, word, start, time_ms):
    data = (values * 2 ** (bits - 1)).round().astype(word).tobytes()
    (tmp_path / "a_7M.sdriq").write_bytes(sdriq(bits, start, data))
    samples, stream = samples_of(tmp_path / "a_7M.sdriq")
    np.testing.assert_allclose(samples.view("f4"), values, atol=2.0 ** (1 - bits))
    assert (stream.rate_hz, stream.center_hz) == (2.4e6, 5.8e9)
    assert stream.start_time_ns == time_ms * 10**6


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.sdriq", b"\1" + sdriq(16, 0, bytes(99))[1:], "SDRangel header"),
        ("a.sdriq", sdriq(12, 0, bytes(99)), "SDRangel header"),
        ("a.sdriq", b"short", "SDRangel header"),
        ("a.coco", b"BZh91AY&SY", "URH's compressed format"),
    ],
    ids=["checksum", "bits", "short", "coco"],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        samples_of(tmp_path / name, rate="1M", format="cf32")


def test_urhs_unsigned_words(tmp_path, values):
    (STORED["cs16"](values).astype(int) + 32768).astype("<u2").tofile(tmp_path / "a.complex32u")
    samples, _ = samples_of(tmp_path / "a.complex32u", rate="1M")
    np.testing.assert_allclose(samples.view("f4"), values, atol=2**-14)
