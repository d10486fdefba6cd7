"""The formats of IQ files: every datatype of SigMF, 24-bit integers, and SigMF's names."""

from dataclasses import dataclass

META_SUFFIX, DATA_SUFFIX, START_MODEL_SUFFIX = ".sigmf-meta", ".sigmf-data", ".start-model"
#: What --record writes: the metadata, the samples, and the model that the run started from.
RECORDING_SUFFIXES = (META_SUFFIX, DATA_SUFFIX, START_MODEL_SUFFIX)


@dataclass(frozen=True, slots=True)
class SampleFormat:
    """A stored number x stands for (x - zero) / full_scale. I comes before Q."""

    #: f, i or u, as in NumPy.
    kind: str
    value_bytes: int
    big_endian: bool = False
    real: bool = False
    #: How many of a word's top bits only repeat its sign.
    spare_bits: int = 0

    @property
    def full_scale(self) -> float:
        return 1.0 if self.kind == "f" else 2.0 ** (8 * self.value_bytes - self.spare_bits - 1)

    @property
    def zero(self) -> float:
        return self.full_scale - 0.5 if self.kind == "u" else 0.0

    @property
    def sample_values(self) -> int:
        return 1 if self.real else 2

    @property
    def sample_bytes(self) -> int:
        return self.sample_values * self.value_bytes


_BITS = {"u": (8, 16, 32), "s": (8, 16, 24, 32), "f": (32, 64)}

#: Such as cu8, cs16, rf32 and cs16_be. SDRangel keeps 24-bit values in 32-bit words.
FORMATS = {
    f"{domain}{letter}{bits}{order}": SampleFormat(
        letter.replace("s", "i"), bits // 8, bool(order), domain == "r"
    )
    for domain in "cr"
    for order in ("", "_be")
    for letter, sizes in _BITS.items()
    for bits in sizes
    if bits > 8 or not order
} | {"cs24in32": SampleFormat("i", 4, spare_bits=8)}
COMMON_FORMATS = ("cu8", "cs8", "cs16", "cf32")


def format_name(datatype: str) -> str:
    """Our name for a SigMF datatype, such as cs16 for ci16_le. Ours pass unchanged."""
    name = datatype.strip().lower().removesuffix("_le").replace("8_be", "8")
    return f"{name[0]}s{name[2:]}" if name.startswith(("ci", "ri")) else name
