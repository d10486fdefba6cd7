"""The sample formats of IQ files: interleaved I and Q, little-endian."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SampleFormat:
    """A stored number x stands for (x - zero) / full_scale."""

    dtype: str
    zero: float
    full_scale: float
    sigmf_name: str


FORMATS = {
    "cu8": SampleFormat("u1", 127.5, 128, "cu8"),
    "cs8": SampleFormat("i1", 0, 128, "ci8"),
    "cs16": SampleFormat("<i2", 0, 32768, "ci16_le"),
    "cf32": SampleFormat("<f4", 0, 1, "cf32_le"),
}
