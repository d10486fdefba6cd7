"""The calibration file: a mixer's measured matrix, a measured noise floor, or both.

It is JSON, with these keys:

mabcss_calibration           The format's version, 1.
rate_hz, center_hz, gain_db  The radio as it was measured.
radio                        Its driver and --driver-settings.
mixer                        Patterns by branches by channels by (real, imaginary), of mean power 1.
                             A programmable mixer has one pattern: its response to weights of 1.
fixed_patterns               Whether the mixer is a fixed library.
branch_noise                 Each branch's own noise power, which runs subtract.
noise                        One channel's noise power; without a mixer, the sum over the band.
"""

import math
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np

from policy.interfaces import Complexes
from receiver.errors import InputError
from receiver.frontends.interfaces import TUNING_TOLERANCE, Stream
from receiver.frontends.soapy.library import driver_of
from receiver.saving import saving
from receiver.settings import Settings
from receiver.settings.parsing import expand_home

FORMAT_VERSION = 1
_LARGEST_BYTES = 1 << 26
_Power = Annotated[float, msgspec.Meta(ge=0, le=1e25)]
_Part = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


def _radio(settings: Settings, stream: Stream) -> str:
    """The driver and its settings. The antenna is left out, since the load may be on another."""
    pairs = sorted(pair.lower() for pair in settings.driver_settings or ())
    if isinstance(stages := stream.settings.get("gain_stages"), tuple):
        pairs += stages
    return ",".join([driver_of(settings.radio_arguments or ""), *pairs])


class _Versioned(msgspec.Struct, frozen=True):
    mabcss_calibration: int


class Calibration(_Versioned, frozen=True):
    rate_hz: float
    center_hz: float
    gain_db: float | None
    #: Patterns by branches by channels, as real and imaginary parts.
    mixer: list[list[list[tuple[_Part, _Part]]]] | None = None
    fixed_patterns: bool = False
    branch_noise: list[_Power] | None = None
    #: One channel's noise power. Without a mixer, the whole band's: a channel has 1 / N of it.
    noise: _Power | None = None
    #: See `_radio`. An amplifier that a driver's setting switches on moves the floor too.
    radio: str | None = None

    @classmethod
    def blank(cls, settings: Settings, stream: Stream) -> Self:
        radio = _radio(settings, stream)
        return cls(FORMAT_VERSION, stream.rate_hz, stream.center_hz, stream.gain_db, radio=radio)

    @classmethod
    def read(cls, name: str) -> Self:
        try:
            with expand_home(name).open(encoding="utf-8-sig") as file:
                text = file.read(_LARGEST_BYTES)
            version = msgspec.json.decode(text, type=_Versioned).mabcss_calibration
            if version != FORMAT_VERSION:
                raise InputError(f"{name} is a version {version} calibration; upgrade mabcss")
            return msgspec.json.decode(text, type=cls)
        except OSError as error:
            raise InputError(
                f"cannot read {name}: {error.strerror}; `mabcss calibrate` writes it"
            ) from None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InputError(
                f"{name} is not a calibration, or is damaged; name another --calibration"
            ) from None

    @classmethod
    def for_run(
        cls, settings: Settings, stream: Stream, mixer: tuple[int, int, int] | None = None
    ) -> Self:
        """The file, if it was measured on this set-up. `mixer`: its patterns, K and N."""
        if (name := settings.calibration) is None:
            return cls.blank(settings, stream)
        stored = cls.read(name)
        if (
            not math.isclose(stored.rate_hz, stream.rate_hz, rel_tol=1e-6)
            or abs(stored.center_hz - stream.center_hz) > TUNING_TOLERANCE * stream.rate_hz
            or stored.gain_db != stream.gain_db
        ):
            raise InputError(
                f"{name} was measured at --rate {stored.rate_hz:.10g} --center "
                f"{stored.center_hz:.10g} --gain {stored.gain_db}; use those, or calibrate again"
            )
        if stored.radio not in (None, ours := _radio(settings, stream)):
            raise InputError(
                f"{name} was measured with {stored.radio!r:.200}, not {ours!r}; "
                "use that driver, --gain and --driver-settings, or calibrate again"
            )
        if not stored._describes(mixer):
            raise InputError(f"{name} is for another mixer or --frontend; calibrate again")
        return stored

    def _describes(self, mixer: tuple[int, int, int] | None) -> bool:
        if mixer is None or not self.mixer:
            return mixer is None and not self.mixer
        patterns, branches, channels = mixer
        if (
            (len(self.mixer), self.fixed_patterns) != (patterns or 1, patterns > 0)
            or {len(matrix) for matrix in self.mixer} != {branches}
            or {len(row) for matrix in self.mixer for row in matrix} != {channels}
            or len(self.branch_noise or range(branches)) != branches
        ):
            return False
        passed = self.responses.any(axis=1).sum(axis=1)
        return bool((passed >= branches).all() if patterns else self.responses.all())

    @property
    def responses(self) -> Complexes:
        return np.array(self.mixer, np.float64).view(np.complex128)[..., 0]

    def write(self, path: Path) -> None:
        with saving(path) as file:
            file.write(msgspec.json.encode(self) + b"\n")
