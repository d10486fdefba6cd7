"""A waterfall of fixed size for a log of any length: its rows double in length as it fills."""

import numpy as np
from numpy.typing import NDArray

from receiver.occupancy.calls import BUSY, IDLE, UNKNOWN, Calls, Floats, Integers, Levels, cells
from receiver.occupancy.kinds import CALLED_BUSY
from receiver.report.sums import Sums
from receiver.status import Status

_MOST_ROWS, _MOST_CELLS = 4000, 2_000_000
_LAYERS = np.array([UNKNOWN, IDLE, BUSY], np.uint8).reshape(3, 1, 1)
_STATUS_NUMBERS = {status: number for number, status in enumerate(Status)}


class Waterfall:
    def __init__(self, channels: int) -> None:
        rows = max(2, min(_MOST_ROWS, _MOST_CELLS // channels) // 2 * 2)
        # The unknown, idle and busy calls, and the grants.
        self._counts = np.zeros((rows, 4, channels), np.float32)
        self._statuses = np.zeros((rows, len(Status)), np.int64)
        self._power_db = np.full((rows, channels), np.nan, np.float32)
        self._times_s = np.full(rows, np.nan)
        self._rows_used = 0
        self.slots_a_row = 1

    def add(self, calls: Calls, granted: list[list[int]]) -> None:
        while calls.places[-1] >= len(self._counts) * self.slots_a_row:
            self._halve()
        rows, starts = np.unique(calls.places // self.slots_a_row, return_index=True)
        slots, channels = cells(granted)
        grants = np.zeros(calls.states.shape, np.bool_)
        in_band = channels < self._power_db.shape[1]
        grants[slots[in_band], channels[in_band]] = True
        layers = np.concatenate([calls.states == _LAYERS, grants[None]])
        statuses = np.array([_STATUS_NUMBERS[status] for status in calls.statuses])
        np.add.at(self._statuses, (calls.places // self.slots_a_row, statuses), 1)
        # Row by row, since `reduceat` is slow on a wide band.
        for row, start, end in zip(rows, starts, [*starts[1:], None], strict=True):
            self._counts[row] += layers[:, start:end].sum(axis=1, dtype=np.int32)
            highest = np.fmax.reduce(calls.power_db[start:end])
            np.fmax(self._power_db[row], highest, out=self._power_db[row])
        self._reach(rows, calls.times_s[starts])

    def add_sums(self, sums: Sums, times_s: Floats) -> None:
        """A row is at least as long as an interval, so that none is left blank between two."""
        end = sums.places[-1] + sums.slots[-1]
        while sums.slots.max() > self.slots_a_row or end > len(self._counts) * self.slots_a_row:
            self._halve()
        rows = (sums.places + sums.slots // 2) // self.slots_a_row
        busy = np.maximum(sums.busy, sums.kinds[:, CALLED_BUSY])
        layers = (sums.sensed - sums.idle - busy).clip(0), sums.idle, busy, sums.granted
        np.add.at(self._statuses, rows, sums.statuses)
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        rows = rows[starts]
        self._counts[rows] += np.add.reduceat(np.stack(layers, axis=1), starts)
        self._power_db[rows] = np.fmax(self._power_db[rows], np.fmax.reduceat(sums.max_db, starts))
        self._reach(rows, times_s[starts])

    def _reach(self, rows: Integers, times_s: Floats) -> None:
        self._times_s[rows] = np.where(np.isnan(self._times_s[rows]), times_s, self._times_s[rows])
        self._rows_used = int(rows[-1]) + 1

    def _halve(self) -> None:
        times_s, half = self._times_s, len(self._counts) // 2
        for counts in (self._counts, self._statuses):
            counts[:half], counts[half:] = counts[::2] + counts[1::2], 0
        times_s[:half] = np.where(np.isnan(times_s[::2]), times_s[1::2], times_s[::2])
        self._power_db[:half] = np.fmax(self._power_db[::2], self._power_db[1::2])
        times_s[half:] = self._power_db[half:] = np.nan
        self.slots_a_row *= 2

    @property
    def times_s(self) -> NDArray[np.float64]:
        """When each row's first logged slot began; NaN for a row without one."""
        return self._times_s[: self._rows_used]

    @property
    def power_db(self) -> Levels:
        """Rows by channels: the highest level, or NaN."""
        return self._power_db[: self._rows_used]

    @property
    def shades(self) -> NDArray[np.uint8]:
        """Rows by channels, coded as `shadeOf` in timeline.js does. No busy call is ever hidden."""
        unknown, idle, busy = self._counts[: self._rows_used, :3].transpose(1, 0, 2)
        share = 3 + np.round(252 * busy / np.maximum(busy + idle, 1))
        return np.select([busy > 0, unknown > idle, idle > 0], [share, 2, 1], 0).astype(np.uint8)

    @property
    def statuses(self) -> dict[Status, Integers]:
        """For each status that occurs, its slots in each row."""
        columns = zip(Status, self._statuses[: self._rows_used].T, strict=True)
        return {status: slots for status, slots in columns if slots.any()}

    @property
    def grants(self) -> NDArray[np.uint8]:
        """Rows by channels: the share of slots granted, of 255. Only none and all are exact."""
        slots = self._statuses[: self._rows_used].sum(axis=1, keepdims=True)
        shares = self._counts[: self._rows_used, 3] / np.maximum(slots, 1)
        return np.asarray((shares > 0) + 254 * shares.clip(max=1), np.uint8)

    @property
    def granted(self) -> Floats:
        """For each channel, the share of all slots that granted it."""
        grants: Floats = self._counts[:, 3].sum(axis=0, dtype=np.float64)
        return grants / max(int(self._statuses.sum()), 1)
