"""Raw samples that are not in the stated format."""

import gzip

import pytest

from receiver import InputError
from tests.receiver.iq_files.support import SLOT, SMALL, samples_of
from tests.support import STORED, noise, receive, tone


@pytest.mark.parametrize(
    ("content", "cause"),
    [(gzip.compress(bytes(range(256)) * 40), "gzipped"), (b"-90.1, -91.2\n" * 900, "text")],
    ids=["gzip", "text"],
)
def test_text_and_packed_bytes_are_no_samples(tmp_path, content, cause):
    (tmp_path / "a.cu8").write_bytes(content)
    with pytest.raises(InputError, match=f"it is {cause}"):
        receive(source=tmp_path / "a.cu8", rate="1M", **SMALL)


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
