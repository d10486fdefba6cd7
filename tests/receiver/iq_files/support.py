"""A short scene with one carrier, and the containers that hold it."""

import json
import struct

import numpy as np
import pytest

from receiver import Settings
from receiver.frontends.recording import Recording

SMALL = {"channels": 16, "snapshots": 128}
SLOT = 16 * 128


def assert_finds_the_carrier(decisions):
    assert [d.busy for d in decisions] == [[11]] * 10
    assert [d.power_db[11] for d in decisions] == pytest.approx([-10] * 10, abs=0.15)


def write_sigmf(folder, data, overall=(), captures=({},)):
    (folder / "a.sigmf-data").write_bytes(data)
    overall = {"core:datatype": "ci16_le", "core:sample_rate": 1e6} | dict(overall)
    (folder / "a.sigmf-meta").write_text(json.dumps({"global": overall, "captures": captures}))
    return folder / "a.sigmf-meta"


def samples_of(path, **options):
    recording = Recording(Settings(source=path, **options), lambda: False, lambda stream: None)
    out = np.empty(20 * SLOT, np.complex64)
    # Uneven reads, so that their ends fall anywhere in a capture.
    filled = sum(recording.read(part).filled for part in np.split(out, [1, 777, 5000]))
    recording.close()
    return out[:filled], recording.stream


def chunk(name, content, length=None):
    length = len(content) if length is None else length
    return name + struct.pack("<I", length) + content + bytes(len(content) % 2)


def wav(*chunks):
    fmt = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 10**6, 4 * 10**6, 4, 16))
    return chunk(b"RIFF", b"WAVE" + fmt + b"".join(chunks))
