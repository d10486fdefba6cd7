"""Streams an IQ file, raw or SigMF, in constant memory."""

import stat
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from receiver.errors import InputError, RunError
from receiver.frontends.formats import FORMATS
from receiver.frontends.interfaces import Reading, Stream
from receiver.frontends.sigmf_meta import Description, read_sigmf_meta

_CHUNK_VALUES = 1 << 17


@njit([f"void({stored}[::1], f4, f4, f4[::1])" for stored in ("u1", "i1", "i2", "f4")], cache=True)
def _rescale(
    stored: NDArray[np.float32], zero: float, scale: float, out: NDArray[np.float32]
) -> None:
    for i in range(len(stored)):
        out[i] = (np.float32(stored[i]) - zero) * scale


def _describe(path: Path) -> Description:
    if path.suffix in (".sigmf-data", ".sigmf-meta"):
        return read_sigmf_meta(path.with_suffix(".sigmf-meta"))
    if not path.exists() and (meta := Path(f"{path}.sigmf-meta")).exists():
        return read_sigmf_meta(meta)
    suffix = path.suffix.lower().removeprefix(".")
    return Description(path, suffix if suffix in FORMATS else None)


class Recording:
    """`format`, `rate_hz` and `center_hz` win over what the file says of itself."""

    def __init__(
        self, path: Path, format: str | None, rate_hz: float | None, center_hz: float | None
    ) -> None:
        try:
            described = _describe(path)
            self.path = path = described.data_path
            found = path.stat()
            if not stat.S_ISREG(found.st_mode):
                raise InputError(f"{path} is not a regular file; give the path of a recording")
            size = found.st_size - described.header_bytes - described.trailing_bytes
            if size <= 0:
                raise InputError(f"{path} is empty; give a recording that holds samples")
            if (format := format or described.format) is None:
                raise InputError(
                    f"{path} does not state its format; add --format {'|'.join(FORMATS)}"
                )
            if (rate_hz := rate_hz or described.rate_hz) is None:
                raise InputError(f"{path} does not state its sample rate; add --rate, such as 2.4M")
            self._file = path.open("rb")
        except OSError as error:
            raise InputError(
                f"cannot read {error.filename}: {error.strerror}; check --source"
            ) from None
        self._file.seek(described.header_bytes)
        self._format = FORMATS[format]
        self._stored = np.empty(_CHUNK_VALUES, self._format.dtype)
        self._values_left = size // (2 * self._stored.itemsize) * 2

        start_time_ns = described.time_ns
        if start_time_ns is not None:
            start_time_ns -= round(described.dated_sample * 1e9 / rate_hz)
        if center_hz is None:
            center_hz = described.center_hz or 0.0
        self.stream = Stream(rate_hz, center_hz, start_time_ns, self._values_left // 2)

    def read(self, out: NDArray[np.complex64]) -> Reading:
        values = out.view(np.float32)[: self._values_left]
        for first in range(0, len(values), _CHUNK_VALUES):
            stored = self._stored[: len(values) - first]
            try:
                complete = self._file.readinto(stored.data) == stored.nbytes
            except OSError as error:
                raise RunError(f"cannot read {self.path}: {error.strerror}") from None
            if not complete:
                raise RunError(f"{self.path} shrank while it was being read; replay a copy")
            _rescale(stored, self._format.zero, 1 / self._format.full_scale, values[first:])
        self._values_left -= len(values)
        return Reading(len(values) // 2)

    def close(self) -> None:
        self._file.close()
