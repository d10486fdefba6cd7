"""Saves each emission as a SigMF recording of its own band, with some samples before and after."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from receiver.bus.messages import Decision, Emission, Message, Run, Summary
from receiver.emissions.track import Track
from receiver.errors import InputError, RunError
from receiver.frontends.interfaces import FrontEnd
from receiver.notices import notice
from receiver.recorder.down_converter import DownConverter
from receiver.recorder.entries import box, date, overall
from receiver.recorder.recorder import unrecordable
from receiver.recorder.ring import Ring
from receiver.saving import draft_of
from receiver.settings import Settings
from receiver.settings.parsing import expand_home

if TYPE_CHECKING:
    from receiver.emissions.tracker import Tracker

_SAMPLE_BYTES, _META_BYTES = 8, 1024
# Decoders learn the noise from this many of a clip's samples before its signal, and see the signal
# end in as many after it. Neither part is longer than this.
_LEAD_SAMPLES, _LONGEST_LEAD_S = 2048, 0.1
# A clip's band is this many times the emission's, which keeps the edges of its pulses.
_WIDENING = 2.0
# The band is fixed, and saving begins, once an emission is this old or has this many samples.
_SETTLE_S, _SETTLE_SAMPLES = 0.25, 1 << 21
# One steady carrier must not use up the limit.
_LONGEST_S = 10.0
_BLOCK_SAMPLES = 1 << 16


class _Clip:
    """Positions count its own samples from the start of the stream."""

    def __init__(self, track: Track, converter: DownConverter, rate_hz: float, ring: Ring) -> None:
        self.track, self.converter, self.rate_hz = track, converter, rate_hz / converter.step
        self.lead = min(_LEAD_SAMPLES, round(_LONGEST_LEAD_S * self.rate_hz))
        self.start = max(round(track.start_s * self.rate_hz), -(-ring.first // converter.step))
        self.first = self.end = max(self.start - self.lead, -(-ring.first // converter.step))
        self.latest_end = self.start + round(_LONGEST_S * self.rate_hz)
        #: Its data file, once there is one.
        self.path: Path | None = None

    @property
    def wanted_end(self) -> int:
        return min(math.ceil(self.track.end_s * self.rate_hz) + self.lead, self.latest_end)


class Clips:
    """Nothing that was in the folder is changed. At the limit, no more is saved."""

    def __init__(self, settings: Settings, front_end: FrontEnd, tracker: "Tracker | None") -> None:
        if (tap := front_end.capabilities.tap) is None or tracker is None:
            raise unrecordable("--clips")
        self._folder, band = expand_home(str(settings.clips)), front_end.band
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            used = sum(path.stat().st_size for path in self._folder.glob("*.sigmf-*"))
        except OSError as error:
            raise InputError(self._failure(error)) from None
        self._room_bytes, self._is_full = settings.clips_limit * 10**6 - used, False
        self._stream, self._tracker = band.stream, tracker
        self._channel_hz = min(band.widths_hz or [band.stream.rate_hz / band.channels])
        self._settle_s = min(_SETTLE_S, _SETTLE_SAMPLES / band.stream.rate_hz)
        kept_s = self._settle_s + _LONGEST_LEAD_S + 4 * band.slot_s
        self._ring = Ring(round(kept_s * band.stream.rate_hz))
        self._young: dict[int, Track] = {}
        self._clips: dict[int, _Clip] = {}
        self._ended: set[int] = set()
        self._zero_ns = 0
        tap(self._keep)

    def _failure(self, error: OSError) -> str:
        return f"cannot save clips in {self._folder}: {error.strerror}; check --clips"

    def _keep(self, samples: NDArray[np.complex64], lost: int) -> None:
        if lost:
            # Where in the read the gap lies is not known, so clips end before it.
            self._work(math.inf)
            self._ring.skip(lost + len(samples))
        else:
            self._ring.write(samples)

    def send(self, message: Message, encoded: bytes) -> None:
        match message:
            case Run():
                self._run = message
            case Decision():
                self._zero_ns = message.time_ns - round(message.offset_s * 1e9)
                for track in self._tracker.sighted:
                    if track.id in self._clips:
                        self._clips[track.id].track = track
                    elif track.id in self._young or not self._is_full:
                        self._young[track.id] = track
                self._work(message.offset_s + message.duration_s)
            case Emission(final=True) if message.id in self._young or message.id in self._clips:
                self._ended.add(message.id)
            case Summary():
                self._work(math.inf)

    def _work(self, now_s: float) -> None:
        """An infinite time takes every clip as far as there are samples, and no further."""
        try:
            for number in self._tracker.withdrawn:
                self._young.pop(number, None)
                if clip := self._clips.pop(number, None):
                    self._discard(clip)
            for number, track in list(self._young.items()):
                if number in self._ended or now_s - track.start_s > self._settle_s:
                    self._clips[number] = self._begin(self._young.pop(number))
            for number, clip in list(self._clips.items()):
                self._extend(clip, is_last=now_s == math.inf)
                if number in self._ended and clip.end >= clip.wanted_end:
                    self._ended.remove(number)
                    self._finish(self._clips.pop(number))
        except OSError as error:
            raise RunError(self._failure(error)) from None

    def _begin(self, track: Track) -> _Clip:
        rate_hz, width_hz = self._stream.rate_hz, max(track.bandwidth_hz, self._channel_hz)
        # A whole number of hertz, so that the metadata states it exactly.
        offset_hz = round(track.center_hz - self._stream.center_hz)
        converter = DownConverter(offset_hz / rate_hz, _WIDENING * width_hz / rate_hz)
        return _Clip(track, converter, rate_hz, self._ring)

    def _extend(self, clip: _Clip, is_last: bool) -> None:
        converter = clip.converter
        end = (self._ring.end - converter.reach * (not is_last)) // converter.step
        # One that is still on the air keeps up, since it may come back after a gap.
        end = min(end, clip.wanted_end if clip.track.id in self._ended else clip.latest_end)
        needed = (end - clip.end) * _SAMPLE_BYTES + _META_BYTES * (clip.path is None)
        if end > clip.end and (self._is_full or needed > self._room_bytes):
            if not self._is_full:
                notice(f"{self._folder} has reached --clips-limit; no more clips are saved")
            self._is_full = True
            clip.latest_end = clip.end
        elif end > clip.end:
            self._room_bytes -= needed
            is_new, name = clip.path is None, f"{self._run.run}-{clip.track.id:06}.sigmf-data"
            clip.path = self._folder / name
            with clip.path.open("xb" if is_new else "ab") as file:
                block = max(_BLOCK_SAMPLES // converter.step, _LEAD_SAMPLES // 8)
                for first in range(clip.end, end, block):
                    samples = converter.convert(self._ring, first, min(first + block, end))
                    file.write(samples.astype("<c8", copy=False).data)
            clip.end = end
            if is_new:
                # So that a killed run leaves no samples without their rate and frequency.
                self._describe(clip, clip.path)
        if is_last:
            clip.latest_end = clip.end

    def _finish(self, clip: _Clip) -> None:
        if clip.path:
            self._room_bytes += (clip.end - clip.wanted_end) * _SAMPLE_BYTES
            clip.end = clip.wanted_end
            os.truncate(clip.path, (clip.end - clip.first) * _SAMPLE_BYTES)
            self._describe(clip, clip.path)

    def _discard(self, clip: _Clip) -> None:
        if clip.path:
            self._room_bytes += (clip.end - clip.first) * _SAMPLE_BYTES + _META_BYTES
            clip.path.unlink()
            clip.path.with_suffix(".sigmf-meta").unlink()

    def _describe(self, clip: _Clip, path: Path) -> None:
        stream, offset_s = self._stream, clip.first / clip.rate_hz
        capture = {
            "core:sample_start": 0,
            "core:frequency": round(stream.center_hz + clip.converter.center * stream.rate_hz, 3),
            "mabcss:offset_s": round(offset_s, 9),
        }
        if self._run.clock == "utc":
            capture |= date(self._zero_ns + round(offset_s * 1e9))
        annotation = box(clip.track, clip.start - clip.first, clip.rate_hz)
        annotation["core:sample_count"] = min(
            annotation["core:sample_count"], clip.end - clip.start
        )
        meta = {
            "global": overall(clip.rate_hz) | {"mabcss:run": self._run.run},
            "captures": [capture],
            "annotations": [annotation] * (clip.end > clip.start),
        }
        with draft_of(path.with_suffix(".sigmf-meta")) as file:
            file.write(msgspec.json.encode(meta) + b"\n")
