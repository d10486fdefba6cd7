"""Streams an IQ file or a pipe in constant memory."""

import gzip
import os
import select
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from io import BufferedReader
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError, RunError
from receiver.frontends.file_errors import unreadable
from receiver.frontends.interfaces import Reading, Stream
from receiver.iq_files.archives import DAMAGE
from receiver.iq_files.captures import Stretch, Timeline, lay_out
from receiver.iq_files.description import Description
from receiver.iq_files.formats import COMMON_FORMATS, FORMATS
from receiver.iq_files.locating import describe
from receiver.iq_files.names import read_name
from receiver.iq_files.plausibility import misfit
from receiver.notices import notice
from receiver.settings import Settings
from receiver.settings.parsing import expand_home

_CHUNK_BYTES = 1 << 19
_HEAD_BYTES, _SHORT_BYTES = 1 << 14, 1 << 25
_PATIENCE_S = 0.1
_ENDLESS = 1 << 62
_FORMAT_CHOICES = f"--format {'|'.join(COMMON_FORMATS)} (rtl_sdr writes cu8, hackrf_transfer cs8)"


def _only(candidates: frozenset[float]) -> float | None:
    return min(candidates) if len(candidates) == 1 else None


def _unpacked_size(path: Path) -> int | None:
    """Of a short gzip file, whose length sets that of its slots. The run itself reports damage."""
    with suppress(*DAMAGE), gzip.open(path) as file:
        if (size := file.seek(_SHORT_BYTES)) < _SHORT_BYTES:
            return size
    return None


class Recording:
    """The settings win over what the file says of itself, and that wins over its name.

    `admit` may refuse the stream before anything slow is loaded.
    """

    def __init__(
        self, settings: Settings, stopping: Callable[[], bool], admit: Callable[[Stream], object]
    ) -> None:
        path = None if settings.source == "-" else expand_home(settings.source)
        self.name, self._stopping = str(path or "standard input"), stopping
        with ExitStack() as resources:
            try:
                described = describe(path, resources)
                self._settle(described, path.name if path else "", settings)
            except DAMAGE as error:
                if isinstance(error, OSError) and error.filename:
                    raise unreadable(error) from None
                raise InputError(f"cannot read {self.name}: {error}") from None
            admit(self.stream)
            self._resources = resources.pop_all()
        # Imported last, so that bad input is reported without waiting for numba.
        from receiver.dsp.decoding import SampleBuffer

        self._buffer = SampleBuffer(
            self._format, self._chunk_frames, described.streams, settings.stream or 0
        )

    def _settle(self, described: Description, file_name: str, settings: Settings) -> None:
        name, named = self.name, read_name(file_name)
        format = settings.format or described.format or named.format
        rate_hz = settings.rate or described.rate_hz or _only(named.rates_hz)
        if format is None or rate_hz is None:
            or_survey = ", or --format survey for a log" if file_name else ""
            unknown = [("format", f"{_FORMAT_CHOICES}{or_survey}")] * (format is None)
            unknown += [("sample rate", "--rate, such as 2.048M")] * (rate_hz is None)
            what, options = zip(*unknown, strict=True)
            raise InputError(
                f"{name} does not state its {' or '.join(what)}; add {'; and '.join(options)}"
            )
        if (settings.stream or 0) >= described.streams:
            raise InputError(f"--stream must be below {described.streams}, the streams in {name}")

        self._file, self._format = described.file, FORMATS[format]
        self._piped = described.end_byte is None
        self._frame_bytes = frame_bytes = described.streams * self._format.sample_bytes
        self._chunk_frames = _CHUNK_BYTES // frame_bytes
        self._head = b""
        if described.raw:
            head = bytearray(_HEAD_BYTES)
            self._head = bytes(head[: self._fill(memoryview(head))])
            if fault := misfit(self._head, self._format):
                raise InputError(f"{name} does not hold {format}: {fault}; check {_FORMAT_CHOICES}")
        if self._piped:
            timeline = Timeline([Stretch(0, _ENDLESS, 0)], None, None)
        else:
            self._head = b""
            timeline = lay_out(name, described, frame_bytes, rate_hz, settings.center)
        self._stretches, self._left = deque(timeline.stretches), 0

        centers_hz = named.centers_hz - {rate_hz}
        choices_hz = (settings.center, timeline.center_hz, _only(centers_hz), 0.0)
        center_hz = next(hz for hz in choices_hz if hz is not None)
        samples = sum(stretch.samples for stretch in self._stretches) if not self._piped else None
        packed = isinstance(self._file, gzip.GzipFile) and expand_home(settings.source).is_file()
        if packed and (size := _unpacked_size(expand_home(settings.source))):
            samples = size // frame_bytes
        start_time_ns = named.time_ns if timeline.start_time_ns is None else timeline.start_time_ns
        self.stream = Stream(
            rate_hz,
            center_hz,
            start_time_ns,
            samples,
            settings={"format": format},
            rereadable=(packed or not self._piped) and not settings.as_live,
        )

        if not settings.rate and not described.rate_hz:
            notice(f"the rate of {rate_hz:,.0f} samples a second is read from the file's name")
        if settings.center is None and timeline.center_hz is None and centers_hz:
            notice(
                f"the name {file_name} has several frequencies; give the centre with --center"
                if len(centers_hz) > 1
                else f"the centre of {center_hz:,.0f} Hz is read from the file's name"
            )
        if settings.stream is None and described.streams > 1:
            notice(
                f"{name} interleaves {described.streams} streams; "
                "only the first is used, and --stream chooses another"
            )
        if self._format.real:
            notice(f"{name} holds real samples, so the band's lower half mirrors the upper")

    def read(self, out: NDArray[np.complex64]) -> Reading:
        filled = lost = 0
        try:
            while filled < len(out) and (self._left or self._stretches):
                if not self._left:
                    stretch = self._stretches.popleft()
                    self._left, lost = stretch.samples, lost + stretch.gap
                    if not self._piped:
                        self._file.seek(stretch.first_byte)
                part = out[filled : filled + min(self._left, self._chunk_frames)]
                count = self._fill(self._buffer.room(part)) // self._frame_bytes
                if count < len(part) and not self._piped:
                    raise RunError(f"{self.name} shrank while it was being read; replay a copy")
                self._left = self._left - count if count == len(part) else 0
                self._buffer.decode(part[:count])
                filled += count
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise RunError(f"cannot read {self.name}: {cause}") from None
        return Reading(filled, lost)

    def _fill(self, buffer: memoryview) -> int:
        """Falls short at the end of the file, and when told to stop while a pipe is silent."""
        file = self._file
        if done := min(len(self._head), len(buffer)):
            buffer[:done], self._head = self._head[:done], self._head[done:]
        if not (self._piped and isinstance(file, BufferedReader) and os.name == "posix"):
            return done + file.readinto(buffer[done:])
        while done < len(buffer) and not self._stopping():
            if select.select([file], [], [], _PATIENCE_S)[0]:
                if not (count := file.raw.readinto(buffer[done:])):
                    break
                done += count
        return done

    def close(self) -> None:
        self._resources.close()
