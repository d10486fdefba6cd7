"""Follows signals from slot to slot, and reports each as an emission."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from policy.interfaces import Floats, Indices
from receiver.bus.messages import SCHEMA_VERSION, Decision, Emission
from receiver.emissions import following
from receiver.emissions.channels import adjoins_last, channel_edges
from receiver.emissions.sightings import CHANNEL, SIGHTING, find_signals
from receiver.emissions.track import Track, report_interval_s
from receiver.frontends.interfaces import Band, Capabilities, Dwell, Powers
from receiver.settings import Settings
from receiver.status import Status

#: A slot's sensed channels, their linear power and noise, and then its idle and busy channels.
Calls = tuple[Indices, Floats, Floats, Indices, Indices]

# A signal that has not been watched for this long, and this many slots, may be another one.
_UNWATCHED_S, _UNWATCHED_SLOTS = 1.0, 3


class Tracker:
    """`number` gives each message its place in the run's sequence."""

    def __init__(
        self, band: Band, capabilities: Capabilities, settings: Settings, number: Callable[[], int]
    ) -> None:
        lone_width_hz = band.stream.rate_hz / band.channels
        low, high = channel_edges(band.frequencies_hz, lone_width_hz, band.widths_hz)
        self._channels = channels = np.zeros(band.channels, CHANNEL)
        channels["low_hz"], channels["high_hz"] = low, high
        # The columns of a bare table of 0 and 1 need not be neighbours.
        if settings.idle_value is None or not band.numbered:
            channels["adjoins"] = adjoins_last(low, high)
        grid = capabilities.grid
        self._adds, self._number = grid is not None, number
        self._grid = grid if grid and grid.margin and band.dwells == 1 else None
        self._gain = 10 ** ((settings.level_offset or 0) / 10)
        self._unwatched_s = max(_UNWATCHED_S, _UNWATCHED_SLOTS * band.slot_s)
        self._parts = math.isqrt(band.channels)
        self._book = book = np.zeros(1, following.BOOK)
        book["slot_s"], book["unwatched_s"] = band.slot_s, self._unwatched_s
        book["channel_hz"], book["fine"] = (high - low).min(), self._grid is not None
        book["lowest_hz"], book["part_hz"] = low[0], (high[-1] - low[0]) / self._parts
        book["in_hz"] = not band.numbered
        book["between_s"] = report_interval_s(band.slot_s)
        self._sightings = np.zeros(band.channels, SIGHTING)
        self._tracks = np.zeros(0, following.TRACK)
        self._make_room(1)
        self._last: Decision | None = None
        self._has_tracks, self._end_s = False, 0.0
        if self._grid:
            # Compiled only for a source that has samples.
            from receiver.emissions import extent

            self._extent, self._scratch = extent, extent.Scratch.of(0, 0)

    @property
    def sighted(self) -> list[Track]:
        """The emissions that the latest slot began or added to, the new ones in order of time."""
        tracks = self._tracks[: self._book["tracks"][0]]
        return list(map(Track._make, tracks[list(Track._fields)][tracks["sighted"]].tolist()))

    @property
    def withdrawn(self) -> list[int]:
        """The ids of those that have just ended and were too faint to be reported."""
        tracks = self._tracks[: self._book["tracks"][0]]
        ids: list[int] = tracks["id"][tracks["ended"] > tracks["reported"]].tolist()
        return ids

    def follow(self, decision: Decision, calls: Calls, dwell: Dwell | None) -> list[Emission]:
        """The messages that come after a decision, given its slot's last dwell."""
        last, self._last = self._last or decision, decision
        # A survey's coarse clock gives several sweeps one time.
        is_coarse = last is not decision and decision.offset_s == last.offset_s
        start_s = self._end_s if is_coarse else decision.offset_s
        between_s, end_s = max(start_s - self._end_s, 0.0), start_s + decision.duration_s
        self._end_s = end_s
        going_on = following.forget(self._book, self._tracks, between_s) if self._has_tracks else 0
        self._has_tracks = bool(going_on or decision.busy)
        if not self._has_tracks:
            return []
        clipped = decision.status is Status.CLIPPED
        # A survey that was paused, or whose clock was set back, starts afresh.
        follows = 0 <= decision.offset_s - last.offset_s <= self._unwatched_s + last.duration_s
        messages = [] if follows and decision.status is not Status.LOST_SAMPLES else self.finish()
        count = signals = find_signals(
            self._channels, *calls, clipped, self._adds, start_s, end_s, self._sightings
        )
        if signals:
            if self._grid and dwell and isinstance(spectra := dwell.measurement.data, tuple):
                for seen in spectra:
                    count = self._refine(seen, signals, count, start_s) if seen.whole else count
            if going_on + count >= len(self._tracks):
                self._make_room(going_on + count)
            following.assign(
                self._book, self._tracks, self._near, self._sightings, count, clipped, self._order
            )
        return messages + self._review(end_s, clipped)

    def finish(self) -> list[Emission]:
        """Ends all that are still on the air."""
        return self._review(math.inf, False)

    def _make_room(self, tracks: int) -> None:
        size = 64 * (tracks // 32 + 1)
        self._tracks = np.append(self._tracks, np.zeros(size - len(self._tracks), following.TRACK))
        self._reports, self._order = np.zeros(size, following.REPORT), np.zeros(size, np.int64)
        self._near = np.zeros((self._parts, size // 64), np.int64)

    def _refine(self, seen: Powers, signals: int, count: int, start_s: float) -> int:
        grid, rows = self._grid, len(seen.power)
        assert grid is not None
        if rows > len(self._scratch.by_row):
            self._scratch = self._extent.Scratch.of(rows, grid.columns)
        # Bursts are at least a row apart.
        if (most := count + signals * (rows // 2 + 1)) > len(self._sightings):
            self._sightings = np.resize(self._sightings, 2 * most)
        return self._extent.refine(
            self._channels,
            self._sightings,
            signals,
            count,
            seen.power,
            seen.channels,
            seen.center_hz - (grid.center_column + 0.5) * grid.bin_hz,
            grid.bin_hz,
            start_s + seen.first_row / grid.rate_hz,
            grid.error,
            self._gain,
            *self._scratch,
        )

    def _review(self, now_s: float, clipped: bool) -> list[Emission]:
        if (last := self._last) is None:
            return []
        when = last.slot, last.time_ns, last.offset_s, now_s
        count = following.review(
            self._book, self._tracks, self._channels, *when, clipped, self._reports
        )
        messages = []
        for values in self._reports[:count].tolist() if count else ():
            known = values if math.isfinite(sum(values)) else map(_or_none, values)
            fields: Any = (*known, self._number())
            messages.append(Emission(SCHEMA_VERSION, last.run, *fields))
        return messages


def _or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
