"""Streaming a recording, whatever its container."""

import gzip
import tracemalloc

import numpy as np
import pytest

from receiver import InputError, Receiver, RunError
from tests.receiver.iq_files.support import (
    SLOT,
    SMALL,
    assert_finds_the_carrier,
    chunk,
    wav,
    write_sigmf,
)
from tests.support import RECORDINGS, STORED, receive


@pytest.mark.parametrize("format", STORED)
@pytest.mark.parametrize("named", [True, False])
def test_every_raw_format_has_one_scale(tmp_path, values, format, named):
    path = tmp_path / (f"a.{format.upper()}" if named else "a.bin")
    STORED[format](values).tofile(path)
    decisions, receiver = receive(
        source=path, rate="1.6M", center="100M", format=None if named else format, **SMALL
    )
    assert_finds_the_carrier(decisions)
    assert receiver.run.frequencies_hz[11] == 100.3e6


@pytest.mark.parametrize(
    ("size", "cause"),
    [(0, "empty"), (1, "holds 0"), (2, "holds 1 "), (2 * SLOT - 1, "holds 2,047")],
)
def test_a_file_shorter_than_a_slot_is_refused(tmp_path, size, cause):
    """Field fault 11."""
    (tmp_path / "a.cu8").write_bytes(bytes(size))
    with pytest.raises(InputError, match=cause):
        receive(source=tmp_path / "a.cu8", rate="1M", **SMALL)


def test_a_part_slot_at_the_end_is_reported(tmp_path, values):
    (tmp_path / "a.cu8").write_bytes(STORED["cu8"](values).tobytes() + bytes(range(100, 141)))
    decisions, receiver = receive(source=tmp_path / "a.cu8", rate="1M", **SMALL)
    assert (len(decisions), receiver.summary.unread_samples) == (10, 20)


def test_a_file_that_shrinks_ends_in_an_error_and_a_summary(tmp_path, values):
    STORED["cf32"](values).tofile(path := tmp_path / "a.cf32")
    receiver = Receiver(source=path, rate="1M", bind="none", **SMALL)
    path.write_bytes(b"")
    with pytest.raises(RunError, match="shrank"):
        list(receiver)
    assert receiver.summary.ended == "error"


def test_memory_does_not_grow_with_the_file(tmp_path, values):
    def peak_bytes(repeats):
        np.tile(STORED["cs16"](values), repeats).tofile(tmp_path / "a.cs16")
        tracemalloc.start()
        for _ in Receiver(source=tmp_path / "a.cs16", rate="1M", bind="none", **SMALL):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    small = peak_bytes(2)
    assert peak_bytes(200) < small + 200_000


def test_one_signal_gives_the_same_decisions_in_any_container(tmp_path, values):
    """Field fault 9. The floor is fixed, so that a wrong scale would change the calls."""
    stored = STORED["cs16"](values)
    stored.tofile(tmp_path / "b.cs16")
    (stored / 32768).astype("<f4").tofile(tmp_path / "b.cf32")
    (tmp_path / "b.wav").write_bytes(wav(chunk(b"data", stored.tobytes())))
    (tmp_path / "b.cs16.gz").write_bytes(gzip.compress(stored.tobytes()))
    write_sigmf(tmp_path, stored.tobytes())
    first, *others = (
        [
            (d.idle, d.busy, d.power_db, d.p_busy)
            for d in receive(source=tmp_path / name, rate="1M", noise_floor=-37.5, **SMALL)[0]
        ]
        for name in ("b.cs16", "a.sigmf-meta", "b.cf32", "b.wav", "b.cs16.gz")
    )
    assert [(len(idle) > 12, busy) for idle, busy, *_ in first] == [(True, [11])] * 10
    assert others == [first] * 4


def test_swapped_i_and_q(tmp_path, values):
    STORED["cs16"](values.reshape(-1, 2)[:, ::-1]).tofile(path := tmp_path / "a.cs16")
    assert receive(source=path, rate="1M", **SMALL)[0][0].busy == [5]
    assert_finds_the_carrier(receive(source=path, rate="1M", swap_iq=True, **SMALL)[0])


@pytest.mark.parametrize(
    ("name", "options", "rate_hz", "center_hz", "seconds"),
    [
        ("f007th.cu8", {"rate": "250k"}, 250e3, 0, 2.621),
        ("V16-beacon-NB-IoT-uplink.sigmf-data", {}, 640e3, 832344126, 0.8),
        ("adsb_offair_2m.sigmf-meta", {}, 2e6, 1090e6, 0.2),
        ("20200813T065220Z_77500_HB9ODP_iq.wav", {}, 12001, 77500, 705 * 512 / 12001),
        (
            "f2585_s19.2_bw20_0.08s_hackrf_home.bin",
            {"rate": "19.2M", "format": "cs8"},
            19.2e6,
            0,
            0.08,
        ),
        ("nfm_capture.iq", {"rate": "280k", "format": "cu8"}, 280e3, 0, 6.171),
        ("mavic_air_2.bin", {"rate": "50M", "format": "cf32"}, 50e6, 0, 0.004506),
        ("rtlamr_sample.bin", {"rate": 2359296, "format": "cu8"}, 2359296, 0, 0.12126),
        ("dfmIQ.wav", {"swap_iq": True}, 100e3, 0, 20),
        ("g001_433.92M_250k_STEREO.wav", {}, 250e3, 433.92e6, 1.049),
        ("rtlsdr_868.625M_2M4_issue48.cu8", {}, 2.4e6, 868.625e6, 0.0427),
        (
            "f1815.3_s19.2_bw20_0.08s_hackrf-1.bin",
            {"rate": "19.2M", "format": "cs8"},
            19.2e6,
            0,
            0.08,
        ),
    ],
)
def test_real_recordings(name, options, rate_hz, center_hz, seconds):
    if not (RECORDINGS / name).exists():
        pytest.skip("needs the shared recordings")
    decisions, receiver = receive(source=RECORDINGS / name, **options)
    assert (receiver.run.rate_hz, receiver.run.center_hz) == (rate_hz, center_hz)
    samples = sum(d.duration_s for d in decisions) * rate_hz + receiver.summary.unread_samples
    assert samples / rate_hz == pytest.approx(seconds, rel=1e-3)
