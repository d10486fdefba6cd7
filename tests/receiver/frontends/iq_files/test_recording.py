import gzip
import json
import os
import struct
import subprocess
import threading
import tracemalloc
from itertools import product

import numpy as np
import pytest
import sigmf
import soundfile

from receiver import InputError, Receiver, RunError, Settings
from receiver.frontends.iq_files.recording import Recording
from tests.support import MABCSS, RECORDINGS, STORED, noise, receive, tone

SMALL = {"channels": 16, "snapshots": 128}
SLOT = 16 * 128
SIGMF_TYPES = {"cu8": "cu8", "cs8": "ci8", "cs16": "ci16_le", "cf32": "cf32_le"}


@pytest.fixture
def values(rng):
    """I and Q of ten slots, with a carrier 10 dB below full scale in channel 11."""
    return (0.05 * noise(rng, 10 * SLOT) + 0.1**0.5 * tone(10 * SLOT, 3 / 16)).view(float)


def assert_finds_the_carrier(decisions):
    assert [d.busy for d in decisions] == [[11]] * 10
    assert [d.power_db[11] for d in decisions] == pytest.approx([-10] * 10, abs=0.15)


def write_sigmf(folder, data, overall=(), captures=({},)):
    (folder / "a.sigmf-data").write_bytes(data)
    overall = {"core:datatype": "ci16_le", "core:sample_rate": 1e6} | dict(overall)
    (folder / "a.sigmf-meta").write_text(json.dumps({"global": overall, "captures": captures}))
    return folder / "a.sigmf-meta"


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


@pytest.mark.parametrize("format", STORED)
@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.sigmf-data", "a"])
def test_it_reads_what_the_sigmf_library_writes(tmp_path, values, format, name):
    STORED[format](values).tofile(tmp_path / "a.sigmf-data")
    overall = {"core:datatype": SIGMF_TYPES[format], "core:sample_rate": 1.6e6}
    meta = sigmf.SigMFFile(data_file=tmp_path / "a.sigmf-data", global_info=overall)
    meta.add_capture(0, {"core:frequency": 100e6, "core:datetime": "2001-09-09T01:46:40.25Z"})
    meta.tofile(tmp_path / "a.sigmf-meta")
    decisions, receiver = receive(source=tmp_path / name, **SMALL)
    assert_finds_the_carrier(decisions)
    assert receiver.run.frequencies_hz[11] == 100.3e6
    assert decisions[2].time_ns == 10**18 + 250_000_000 + 2 * 1_280_000


def test_a_part_of_a_split_recording_keeps_its_date(tmp_path, values):
    capture = {"core:sample_start": 10**9, "core:datetime": "2001-09-09T01:46:40Z"}
    path = write_sigmf(
        tmp_path, STORED["cs16"](values).tobytes(), {"core:offset": 10**9}, [capture]
    )
    assert receive(source=path, **SMALL)[0][0].time_ns == 10**18


def test_header_and_trailing_bytes_are_skipped(tmp_path, values):
    data = b"header" + STORED["cs16"](values).tobytes() + b"trailer!"
    path = write_sigmf(tmp_path, data, {"core:trailing_bytes": 8}, [{"core:header_bytes": 6}])
    decisions, receiver = receive(source=path, **SMALL)
    assert_finds_the_carrier(decisions)
    assert receiver.summary.unread_samples == 0


@pytest.mark.parametrize(
    ("overall", "captures", "cause"),
    [
        ({"core:datatype": "cf23_le"}, [{}], "cf23_le.*did you mean cf32_le"),
        ({"core:num_channels": 0}, [{}], "core:num_channels"),
        ({"core:dataset": "gone.bin"}, [{"core:frequency": "high"}], "core:frequency"),
        ({"core:sample_rate": "fast"}, [{}], "core:sample_rate"),
        ({"core:sample_rate": None}, [{}], "--rate"),
        ({}, [{}, {"core:sample_start": 9, "core:global_index": 2**62}], "decades"),
        ({}, [{}] * 100_001, "100,000 captures"),
    ],
)
def test_sigmf_that_would_be_misread_is_refused(tmp_path, overall, captures, cause):
    with pytest.raises(InputError, match=cause):
        receive(source=write_sigmf(tmp_path, bytes(SLOT * 4), overall, captures), **SMALL)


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


def samples_of(path, **options):
    recording = Recording(Settings(source=path, **options), lambda: False, lambda stream: None)
    out = np.empty(20 * SLOT, np.complex64)
    # Uneven reads, so that their ends fall anywhere in a capture.
    filled = sum(recording.read(part).filled for part in np.split(out, [1, 777, 5000]))
    recording.close()
    return out[:filled], recording.stream


SIGMF_DATATYPES = [
    f"{domain}{kind}{order}"
    for domain, kind in product("cr", ("f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8"))
    for order in (("",) if kind.endswith("8") else ("_le", "_be"))
]


@pytest.mark.parametrize("datatype", SIGMF_DATATYPES)
def test_every_sigmf_datatype_reads_as_in_the_sigmf_library(tmp_path, values, datatype):
    kind, bits = datatype[1], int(datatype[2:4].rstrip("_"))
    stored = values if kind == "f" else ((values + (kind == "u")) * 2 ** (bits - 1)).round()
    stored = stored.astype(f"{'>' if datatype.endswith('be') else '<'}{kind}{bits // 8}")
    overall = {"core:datatype": datatype, "core:version": "1.2.0"}
    path = write_sigmf(tmp_path, stored.tobytes(), overall, [{"core:sample_start": 0}])
    expected = sigmf.fromfile(path, skip_checksum=True).read_samples()
    # We centre unsigned values between two steps, as converters do.
    half_step = 2.0**-bits * (kind == "u") * (1 + 1j * (datatype[0] == "c"))
    np.testing.assert_allclose(samples_of(path)[0], expected + half_step, atol=1e-6)


def test_a_real_tone_shows_on_both_sides(tmp_path, values):
    path = write_sigmf(tmp_path, values[::2].astype("<f4").tobytes(), {"core:datatype": "rf32_le"})
    assert [d.busy for d in receive(source=path, **SMALL)[0]] == [[5, 11]] * 10


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_archives_of_the_sigmf_library(tmp_path, values, suffix):
    recording = sigmf.fromarray(values.view(complex).astype(np.complex64))
    recording.sample_rate = 1e6
    recording.tofile(path := tmp_path / f"a{suffix}")
    assert_finds_the_carrier(receive(source=path, **SMALL)[0])
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match="not a readable SigMF archive"):
        receive(source=path, **SMALL)


@pytest.mark.parametrize(
    ("data", "meta", "overall"),
    [
        ("a.bin", "a.sigmf-meta", {}),
        ("a.cu8", "a.cu8.sigmf-meta", {}),
        ("a.dat", "a.sigmf-meta", {"core:dataset": "a.dat"}),
    ],
)
def test_metadata_beside_data_with_another_extension(tmp_path, values, data, meta, overall):
    write_sigmf(tmp_path, STORED["cs16"](values).tobytes(), overall).rename(tmp_path / meta)
    (tmp_path / "a.sigmf-data").rename(tmp_path / data)
    for name in (data, meta):
        assert_finds_the_carrier(receive(source=tmp_path / name, **SMALL)[0])


def test_metadata_of_another_file_is_not_borrowed(tmp_path, values):
    write_sigmf(tmp_path, STORED["cs16"](values).tobytes())
    STORED["cu8"](values).tofile(tmp_path / "a.cu8")
    assert_finds_the_carrier(receive(source=tmp_path / "a.cu8", rate="1M", **SMALL)[0])


def test_each_capture_has_its_own_header(tmp_path, values):
    """Field fault 8."""
    stored = STORED["cs16"](values)
    data = b"header" + stored[:6002].tobytes() + b"HEADER" + stored[6002:].tobytes()
    captures = [{"core:header_bytes": 6}, {"core:sample_start": 3001, "core:header_bytes": 6}]
    path = write_sigmf(tmp_path, data, {}, captures)
    assert np.array_equal(samples_of(path)[0].view("f4"), stored / 32768)
    assert_finds_the_carrier(receive(source=path, **SMALL)[0])


@pytest.mark.parametrize(
    ("later", "lost"),
    [
        ({"core:global_index": 5000 + 10**6}, 10**6),
        ({"core:datetime": "2001-09-09T01:46:41.005Z"}, 10**6),
        ({"core:datetime": "2001-09-09T01:46:41.005Z", "core:global_index": 5000 + 10**6}, 10**6),
        ({"core:datetime": "2001-09-09T01:46:40.00501Z", "core:global_index": 5000}, 0),
    ],
)
def test_a_gap_between_captures_is_lost_time(tmp_path, values, later, lost):
    captures = [{"core:datetime": "2001-09-09T01:46:40Z"}, {"core:sample_start": 5000} | later]
    path = write_sigmf(tmp_path, STORED["cs16"](values).tobytes(), {}, captures)
    decisions, receiver = receive(source=path, **SMALL)
    assert receiver.summary.lost_samples == lost
    assert [d.slot for d in decisions if d.status == "lost-samples"] == [2] * bool(lost)
    assert decisions[4].offset_s == pytest.approx((4 * SLOT + lost) / 1e6, abs=2e-4)


def test_captures_at_other_frequencies_are_left_out_and_named(tmp_path, values, caplog):
    stored = STORED["cs16"](values)
    captures = [
        {"core:sample_start": start, "core:frequency": hz}
        for start, hz in ((0, 1e8), (1000, 2e8), (4000, 1e8))
    ]
    captures[0]["core:datetime"] = "2001-09-09T01:46:40Z"
    path = write_sigmf(tmp_path, stored.tobytes(), {}, captures)
    samples, stream = samples_of(path)
    assert np.array_equal(samples.view("f4") * 32768, np.r_[stored[:2000], stored[8000:]])
    assert "only those at 100000000 Hz" in caplog.text
    samples, stream = samples_of(path, center="200M")
    assert np.array_equal(samples.view("f4") * 32768, stored[2000:8000])
    assert stream.start_time_ns == 10**18 + 10**6
    with pytest.raises(InputError, match="one of them"):
        samples_of(path, center="150M")


def test_one_of_several_streams_is_chosen(tmp_path, values, rng, caplog):
    both = np.stack([0.05 * noise(rng, 10 * SLOT), values.view(complex)], 1).view(float)
    path = write_sigmf(tmp_path, STORED["cs16"](both).tobytes(), {"core:num_channels": 2})
    assert_finds_the_carrier(receive(source=path, stream=1, **SMALL)[0])
    assert not caplog.text
    assert not any(d.busy for d in receive(source=path, **SMALL)[0])
    assert "only the first is used" in caplog.text
    with pytest.raises(InputError, match="below 2"):
        receive(source=path, stream=2)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize(
    ("container", "endian"), [("WAV", "FILE"), ("WAV", "BIG"), ("RF64", "FILE"), ("WAVEX", "FILE")]
)
def test_wav_reads_as_in_libsndfile(tmp_path, values, subtype, container, endian):
    soundfile.write(
        path := tmp_path / "a.wav", values.reshape(-1, 2), 96000, subtype, endian, container
    )
    samples, stream = samples_of(path)
    expected = soundfile.read(path)[0].ravel() + (subtype == "PCM_U8") / 256
    np.testing.assert_allclose(samples.view("f4"), expected, atol=1e-7)
    assert stream.rate_hz == 96000


def chunk(name, content, length=None):
    length = len(content) if length is None else length
    return name + struct.pack("<I", length) + content + bytes(len(content) % 2)


def wav(*chunks):
    fmt = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 10**6, 4 * 10**6, 4, 16))
    return chunk(b"RIFF", b"WAVE" + fmt + b"".join(chunks))


@pytest.mark.parametrize("auxi_first", [True, False])
def test_wav_chunks_and_padding(tmp_path, values, auxi_first):
    start = struct.pack("<8H", 2001, 9, 0, 9, 1, 46, 40, 250)
    auxi = chunk(b"auxi", start * 2 + struct.pack("<I", 7_100_000) + bytes(128))
    data = chunk(b"data", STORED["cs16"](values).tobytes())
    first, last = (auxi, data) if auxi_first else (data, auxi)
    content = wav(chunk(b"JUNK", b"odd"), first, last, chunk(b"LIST", b"INFO" * 500)) + bytes(4096)
    (tmp_path / "a_999kHz.iq").write_bytes(content)
    samples, stream = samples_of(tmp_path / "a_999kHz.iq")
    assert np.array_equal(samples.view("f4") * 32768, STORED["cs16"](values))
    assert (stream.center_hz, stream.start_time_ns) == (7.1e6, 10**18 + 250_000_000)


@pytest.mark.parametrize("length", [0, 4000, 2**32 - 1])
def test_wav_with_a_wrong_length_is_read_whole(tmp_path, values, length):
    (tmp_path / "a.wav").write_bytes(wav(chunk(b"data", STORED["cs16"](values).tobytes(), length)))
    assert_finds_the_carrier(receive(source=tmp_path / "a.wav", **SMALL)[0])


def test_samples_that_spell_a_chunk_do_not_end_a_wav_of_over_4_gb(tmp_path, caplog):
    (path := tmp_path / "a.wav").write_bytes(
        wav(chunk(b"data", bytes(4000) + b"zyxz" + b"\x80\x7f" * 500, 4000))
    )
    with path.open("r+b") as file:
        file.truncate(3 << 30)
    receive(source=path, slots=1, **SMALL)
    assert "all of it is used" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(gzip.compress(bytes(range(256)) * 40), "gzipped"), (b"-90.1, -91.2\n" * 900, "text")],
    ids=["gzip", "text"],
)
def test_text_and_packed_bytes_are_no_samples(tmp_path, content, cause):
    (tmp_path / "a.cu8").write_bytes(content)
    with pytest.raises(InputError, match=f"it is {cause}"):
        receive(source=tmp_path / "a.cu8", rate="1M", **SMALL)


def test_a_centre_from_the_name_is_announced(tmp_path, values, caplog):
    STORED["cu8"](values).tofile(path := tmp_path / "a_433_92M_250k.cu8")
    receive(source=path, slots=1, **SMALL)
    assert "centre of 92,000,000 Hz is read" in caplog.text


def test_audio_is_not_taken_for_iq(tmp_path, values):
    soundfile.write(tmp_path / "a.wav", values, 48000)
    with pytest.raises(InputError, match="1-channel"):
        receive(source=tmp_path / "a.wav")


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


@pytest.mark.parametrize(
    ("name", "format", "rate_hz", "center_hz", "time_s"),
    [
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6, None),
        ("g2-868300kHz-1.024Msps.CS16", "cs16", 1.024e6, 868.3e6, None),
        ("rtlsdr_868.625M_2M4_issue48.cu8", "cu8", 2.4e6, 868.625e6, None),
        ("gqrx_20010909_014640_144500000_1800000_fc.raw", "cf32", 1.8e6, 144.5e6, 10**9),
        ("SDRSharp_20010909_014640Z_101100000Hz_IQ.wav", "cs16", 1e6, 101.1e6, 10**9),
        ("SDRSharp_20010909_014640Z_101100kHz_IQ.wav", "cs16", 1e6, 101.1e6, 10**9),
        ("HDSDR_20010909_014640Z_7100kHz_RF.wav", "cs16", 1e6, 7.1e6, 10**9),
        ("baseband_433920000Hz_12-30-05_09-09-2001.wav", "cs16", 1e6, 433.92e6, None),
        ("from_88M_to_108M_250k.cu8", "cu8", 250e3, 0, None),
    ],
)
def test_recorders_names(tmp_path, values, name, format, rate_hz, center_hz, time_s):
    data = STORED[format](values).tobytes()
    (tmp_path / name).write_bytes(wav(chunk(b"data", data)) if name.endswith("wav") else data)
    samples, stream = samples_of(tmp_path / name)
    np.testing.assert_allclose(samples.view("f4"), values, atol=0.004)
    assert (stream.rate_hz, stream.center_hz) == (rate_hz, center_hz)
    assert stream.start_time_ns == (time_s and time_s * 10**9)
    stream = samples_of(tmp_path / name, rate=5, center=0)[1]
    assert (stream.rate_hz, stream.center_hz) == (5, 0)


@pytest.mark.parametrize(
    ("name", "stored", "declared"),
    [
        ("a.raw", "cs8", None),
        ("a.bin", "cs8", None),
        ("a.cf32", "cs8", None),
        ("a.bin", "cu8", "cf32"),
        ("a.bin", "cs16", "cf32"),
        ("a.bin", "cs8", "cu8"),
        ("a.bin", "cu8", "cs8"),
        ("a.bin", "cs16", "cs8"),
        ("a.bin", "cs16", "cu8"),
        ("a.bin", "cf32", "cs16"),
    ],
)
@pytest.mark.parametrize("level", [0.03, 0.35])
def test_an_unknown_or_wrong_format_is_asked_for(tmp_path, rng, name, stored, declared, level):
    """Field fault 10."""
    STORED[stored](level * noise(rng, 4 * SLOT).view(float).clip(-2.8, 2.8)).tofile(tmp_path / name)
    with pytest.raises(InputError, match="--format"):
        receive(source=tmp_path / name, rate="1M", format=declared, **SMALL)


@pytest.mark.parametrize("format", STORED)
@pytest.mark.parametrize("level", [1e-3, 0.03, 0.5, 0.9, 1, 3, 100])
def test_faint_and_clipped_recordings_are_not_taken_for_a_wrong_format(
    tmp_path, rng, format, level
):
    for signal in (
        noise(rng, 4 * SLOT),
        tone(4 * SLOT, 0.1234),
        tone(4 * SLOT, 0.25) * (1 + 1j) + 0.01 * noise(rng, 4 * SLOT),
    ):
        STORED[format]((level * signal.view(float)).clip(-0.99, 0.99)).tofile(tmp_path / "a.bin")
        assert samples_of(tmp_path / "a.bin", rate=1, format=format)[1].samples == 4 * SLOT


def test_swapped_i_and_q(tmp_path, values):
    STORED["cs16"](values.reshape(-1, 2)[:, ::-1]).tofile(path := tmp_path / "a.cs16")
    assert receive(source=path, rate="1M", **SMALL)[0][0].busy == [5]
    assert_finds_the_carrier(receive(source=path, rate="1M", swap_iq=True, **SMALL)[0])


def test_standard_input(values):
    options = "--source - --format cu8 --rate 1M --channels 16 --snapshots 128 --bind none"
    data = STORED["cu8"](values).tobytes() + bytes(range(100, 141))
    result = subprocess.run(
        [MABCSS, "run", *options.split()], input=data, capture_output=True, timeout=120, check=True
    )
    assert result.stdout.count(b"busy 11\n") == 10
    assert b"last 20 samples of standard input" in result.stderr


def fed_pipe(folder, data, finished):
    os.mkfifo(path := folder / "pipe.cs16")

    def feed():
        with path.open("wb", buffering=0) as pipe:
            for first in range(0, len(data), 1001):
                pipe.write(data[first : first + 1001])
            finished.wait(30)

    threading.Thread(target=feed, daemon=True).start()
    return path


def test_a_silent_pipe_does_not_keep_a_run_from_stopping(tmp_path, values):
    path = fed_pipe(tmp_path, STORED["cs16"](values).tobytes(), finished := threading.Event())
    receiver, busy = Receiver(source=path, rate="1M", bind="none", **SMALL), []
    for decision in receiver:
        busy.append(decision.busy)
        if decision.slot == 8:
            threading.Timer(0.05, receiver.stop).start()
    finished.set()
    assert (busy, receiver.summary.ended) == ([[11]] * 9, "stopped")


def test_a_pipe_shorter_than_a_slot_is_refused(tmp_path):
    (finished := threading.Event()).set()
    with pytest.raises(InputError, match="holds 10 samples"):
        receive(source=fed_pipe(tmp_path, bytes(41), finished), rate="1M", **SMALL)


@pytest.mark.parametrize(
    ("name", "options", "rate_hz", "center_hz", "seconds"),
    [
        ("f007th.cu8", {"rate": "250k"}, 250e3, 0, 2.621),
        ("V16-beacon-NB-IoT-uplink.sigmf-data", {}, 640e3, 832344126, 0.8),
        ("adsb_offair_2m.sigmf-meta", {}, 2e6, 1090e6, 0.2),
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
    samples = len(decisions) * 64 * 1024 + receiver.summary.unread_samples
    assert samples / rate_hz == pytest.approx(seconds, rel=1e-3)
