"""SigMF pairs and archives, against the sigmf package."""

import tarfile
from itertools import product

import numpy as np
import pytest
import sigmf

from receiver import InputError
from tests.receiver.iq_files.support import (
    SLOT,
    SMALL,
    assert_finds_the_carrier,
    samples_of,
    write_sigmf,
)
from tests.support import STORED, noise, receive

SIGMF_TYPES = {"cu8": "cu8", "cs8": "ci8", "cs16": "ci16_le", "cf32": "cf32_le"}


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


@pytest.mark.parametrize("name", ["A.SIGMF-META", "A.SIGMF-DATA", "A", "A.SIGMF"])
def test_extensions_in_upper_case(tmp_path, values, name):
    write_sigmf(tmp_path, STORED["cs16"](values).tobytes())
    paths = [path.rename(tmp_path / path.name.upper()) for path in list(tmp_path.iterdir())]
    with tarfile.open(tmp_path / "A.SIGMF", "w") as archive:
        for path in paths:
            archive.add(path, path.name)
    samples, stream = samples_of(tmp_path / name)
    assert np.array_equal(samples.view("f4") * 32768, STORED["cs16"](values))
    assert stream.rate_hz == 1e6


def test_a_leap_second_counts_as_in_unix_time(tmp_path):
    meta = write_sigmf(tmp_path, bytes(40), captures=[{"core:datetime": "2016-12-31T23:59:60.25Z"}])
    assert samples_of(meta)[1].start_time_ns == 1483228800_250_000_000


def test_whole_numbers_may_be_written_as_floats(tmp_path, values):
    data = bytes(4) + STORED["cs16"](values).tobytes()
    overall = {"core:num_channels": 1.0, "core:offset": 0.0}
    capture = {"core:sample_start": 0.0, "core:header_bytes": 4.0, "core:global_index": 1e3}
    samples, _ = samples_of(write_sigmf(tmp_path, data, overall, [capture]))
    assert np.array_equal(samples.view("f4") * 32768, STORED["cs16"](values))
    with pytest.raises(InputError, match="sample_start"):
        samples_of(write_sigmf(tmp_path, data, overall, [{"core:sample_start": 0.5}]))
