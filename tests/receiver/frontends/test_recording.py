import json
import tracemalloc

import numpy as np
import pytest
import sigmf

from receiver import InputError, Receiver, RunError
from tests.support import STORED, noise, receive, tone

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
        ({"core:datatype": "rf32_le"}, [{}], "rf32_le"),
        ({"core:num_channels": 2}, [{}], "2 streams"),
        ({"core:sample_rate": "fast"}, [{}], "core:sample_rate"),
        ({"core:sample_rate": None}, [{}], "--rate"),
        ({}, [{"core:frequency": 1e8}, {"core:frequency": 2e8}], "separate captures"),
        ({}, [{}, {"core:header_bytes": 6}], "separate captures"),
        ({}, [{}, {"core:global_index": 9000}], "separate captures"),
    ],
)
def test_sigmf_that_would_be_misread_is_refused(tmp_path, overall, captures, cause):
    with pytest.raises(InputError, match=cause):
        receive(source=write_sigmf(tmp_path, bytes(SLOT * 4), overall, captures), **SMALL)


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "empty"), (1, "holds 0"), (2 * SLOT - 1, "holds 2,047")]
)
def test_a_file_shorter_than_a_slot_is_refused(tmp_path, size, cause):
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
