"""Damages good files at random. MABCSS_FUZZ_ROUNDS lengthens the run."""

import contextlib
import gzip
import io
import json
import os
import random
import struct
import tarfile
import zipfile

import numpy as np
import pytest
import soundfile

from receiver import ReceiverError, Settings
from receiver.frontends.interfaces import Band, Stream
from receiver.frontends.recording import Recording
from receiver.frontends.surveys.front_end import surveyed_band
from receiver.frontends.surveys.replay import Replay

ROUNDS = int(os.environ.get("MABCSS_FUZZ_ROUNDS", "200"))
SCRAPS = [
    *(b"", b"\n", b"\r", b",", b";", b"\t", b" ", b'"', b"\0", b"#", b"-", b".", b":", b"0", b"1"),
    *(b"nan", b"-inf", b"1e308", b"1e-320", b"9" * 19, b"9" * 400, b"\xff\xff\xff\xff", b"\0" * 4),
    *(b"[", b"]", b"{}", b"null", b"true", b"\\ud800", b"\\u0000", b"/", "\u0663".encode()),
]
SAMPLES = np.random.default_rng(1).normal(0, 3000, (300, 2)).astype("<i2")
META = json.dumps(
    {
        "global": {
            "core:datatype": "ci16_le",
            "core:sample_rate": 1e6,
            "core:num_channels": 1,
            "core:offset": 5,
            "core:dataset": "a.sigmf-data",
            "core:trailing_bytes": 2,
        },
        "captures": [
            {
                "core:sample_start": 5 + 100 * i,
                "core:global_index": 150 * i,
                "core:header_bytes": 4,
                "core:frequency": 1e8 + i % 2,
                "core:datetime": f"2001-09-09T01:46:4{i}Z",
            }
            for i in range(3)
        ],
    }
).encode()
LOG = b"".join(
    b"2001-09-09, 01:46:4%d, %d000, %d000, 500.00, 16, -30.25, -9.50, -9.50\n" % (t, f, f + 1)
    for t in range(3)
    for f in (7, 9, 8)
)


def wav(container):
    soundfile.write(file := io.BytesIO(), SAMPLES[:40], 48000, format=container)
    return file.getvalue() + b"auxi\x24\0\0\0" + b"\xd1\x07\1\0\0\0\1\0".ljust(36, b"\0")


def archive(mode):
    file, members = io.BytesIO(), {"a/a.sigmf-meta": META, "a/a.sigmf-data": SAMPLES.tobytes()}
    if mode == "zip":
        with zipfile.ZipFile(file, "w") as zipped:
            for name, content in members.items():
                zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return file.getvalue()
    with tarfile.open(fileobj=file, mode=mode) as tar:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


def read_survey(path):
    settings = Settings(source=path, idle_value=1 if path.stem == "table" else None)
    with contextlib.closing(Replay(settings)) as replay:
        band = surveyed_band(Band(Stream(1, 0), replay.channels.count, 1), replay, settings)
        assert 0 < band.stream.rate_hz < np.inf
        assert np.isfinite(band.frequencies_hz).all()
        assert {len(sweep) for sweep in replay} == {len(band.frequencies_hz)}


def read_recording(path):
    with contextlib.closing(
        Recording(Settings(source=path), lambda: False, lambda stream: None)
    ) as recording:
        filled = recording.read(np.empty(5000, np.complex64)).filled
        assert filled == recording.stream.samples
        assert abs(recording.stream.start_time_ns or 0) < 2**63


def read_settings(path):
    settings = Settings.load(path)
    path.write_bytes(settings.to_toml().encode())
    assert Settings.load(path) == settings


GOOD = {
    "log.csv": (read_survey, LOG),
    "log.csv.gz": (read_survey, gzip.compress(LOG, mtime=0)),
    "table.csv": (read_survey, b"index,a,b,c\n1,0,1,0\n2,1,1,0\n3,0,0,1\n4,0,0,0\n"),
    "matrix.csv": (read_survey, b"t;7000;8000;9000\n0,5;-90,5;-50;-90\n1,5;-91;-90;-40,25\n"),
    "dated.csv": (
        read_survey,
        b"time,a,note\n2001-09-09T01:46:40Z,-9,x\n2001-09-09 01:46:41,-7,y\n",
    ),
    "lime.csv": (
        read_survey,
        b"a.csv\n" + b"2001-8-9, 1:46:4, 232.0, 240.0, 0.5, 2, -38.6, -4.2\n" * 3,
    ),
    "rfe.csv": (
        read_survey,
        b"Sweep,Date,Time,Milliseconds,431.0,431.2\n"
        + b"0,2001-09-09,01:46:40,.282,-9.5,-90\n" * 3,
    ),
    "fftw.txt": (
        read_survey,
        b"# start: 2001-09-09 01:46:40\n# frequency [Hz]\n1e+08 -68.7\n1.1e+08 -9\n1.2e+08 -60\n\n"
        * 3,
    ),
    "a.sigmf-meta": (read_recording, META),
    "b.sigmf": (read_recording, archive("w")[:3600].ljust(4096, b"\0")),
    "b.sigmf.xz": (read_recording, archive("w:xz")),
    "b.sigmf.zip": (read_recording, archive("zip")),
    "riff.wav": (read_recording, wav("WAV")),
    "rf64.wav": (read_recording, wav("RF64")),
    "kiwi.wav": (
        read_recording,
        wav("WAV")[:36]
        + b"".join(struct.pack("<4sI2xII4sI40x", b"kiwi", 10, t, 0, b"data", 40) for t in range(6)),
    ),
    "a.toml": (
        read_settings,
        b'rate = "2.4M"\nchannels = 2\np00 = [0.9, 0.5]\nfast = true\nlog = "a"\n',
    ),
}


def damaged(content, chance):
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        start, other = (chance.randrange(len(content) + 1) for _ in range(2))
        scrap = chance.choice([*SCRAPS, chance.randbytes(1), content[other : other + 70]])
        removed = chance.choice([0, 1, 3, 40, len(scrap), len(scrap), chance.choice([9, 10**6])])
        content = content[:start] + scrap + content[start + removed :]
    return content


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", GOOD)
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, name):
    read, content = GOOD[name]
    SAMPLES.tofile(tmp_path / "a.sigmf-data")
    (path := tmp_path / name).write_bytes(content)
    read(path)
    chance, refusals = random.Random(name), []
    for _ in range(ROUNDS):
        path.write_bytes(damaged(content, chance))
        try:
            read(path)
        except ReceiverError as error:
            refusals.append(str(error))
    assert refusals
    assert [text for text in refusals if "\n" in text or len(text) > 600] == []
