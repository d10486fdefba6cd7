"""IQ WAV files, against libsndfile and as recorders write them."""

import struct

import numpy as np
import pytest
import soundfile

from receiver import InputError
from tests.receiver.iq_files.support import (
    SMALL,
    assert_finds_the_carrier,
    chunk,
    samples_of,
    wav,
)
from tests.support import STORED, noise, receive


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


def test_audio_is_not_taken_for_iq(tmp_path, values):
    soundfile.write(tmp_path / "a.wav", values, 48000)
    with pytest.raises(InputError, match="1-channel"):
        receive(source=tmp_path / "a.wav")


@pytest.mark.parametrize("format", ["cs8", "cu8"])
@pytest.mark.parametrize("level", [0.02, 0.1, 0.3])
def test_signed_bytes_under_a_wav_header(tmp_path, rng, caplog, format, level):
    values = level * noise(rng, 20_000).view(float).clip(-3, 3)
    fmt = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 10**6, 2 * 10**6, 2, 8))
    content = chunk(b"RIFF", b"WAVE" + fmt + chunk(b"data", STORED[format](values).tobytes()))
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_allclose(samples_of(tmp_path / "a.wav")[0].view("f4"), values, atol=0.004)
    assert ("signed bytes" in caplog.text) == (format == "cs8")
