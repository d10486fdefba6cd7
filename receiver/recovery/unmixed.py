"""The decoder for unmixed dwells of every front end: the energy detector over the noise model."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from policy.interfaces import Evidence, Floats, Indices, Plan
from policy.planner import sparsity_limit_table
from receiver.frontends.interfaces import Band, Capabilities, Measurement, Powers
from receiver.recovery.calibration_dwells import HoppingDwells, PartialDwells
from receiver.recovery.energy import weakest_snr, weigh
from receiver.recovery.interfaces import Decoder, Mask, Recovery
from receiver.recovery.noise.tuning import Tuning
from receiver.recovery.noise.tunings import Known, Tunings
from receiver.recovery.spans import Spans, channel_doubts, channel_sums, column_floors, spans_of
from receiver.status import Status

# Power at the centre up to this many times what is steady there may be the tuner's own.
_SPIKE_WANDER = 4.0
# The spike may hide a signal once it has this share of the weakest one's power.
_HARMLESS_SPIKE = 0.25


class Floor(Struct, frozen=True):
    """Noise power for some channels, and its relative variance."""

    level: Floats
    variance: Floats


class Noise(NamedTuple):
    floor: Floor
    #: The channels in which a signal would show.
    heard: Mask
    status: Status
    by_column: NDArray[np.float32]
    #: The power that the tuner's spike may have, if that could hide a signal; else 0.
    spike: float


class UnmixedDecoder(Decoder):
    """Signals well under `min_snr` count as noise; without one, it finds all that it can."""

    load = yield_table = np.empty(0)

    def __init__(
        self, band: Band, capabilities: Capabilities, min_snr: float | None, known: Known
    ) -> None:
        assert capabilities.grid is not None
        self._band, self._grid, self._min_snr = band, capabilities.grid, min_snr or 0.0
        self.load = np.ones(band.channels)
        self.yield_table = sparsity_limit_table(band.channels, band.channels, 0)
        self.tunings = Tunings(band, capabilities, min_snr, known)
        self._spans: dict[float, Spans] = {}
        self._hopping = self._partial = None
        if self.tunings.hops and capabilities.windows and known.floor is None:
            self._hopping = HoppingDwells(capabilities.windows)
        elif capabilities.branches < band.channels and capabilities.mixes:
            self._partial = PartialDwells(band.channels, capabilities.branches)
        self._last_s = -math.inf
        grid, bins = self._grid, self._grid.bins / band.channels
        weakest = self._min_snr * bins or min(weakest_snr(grid.rows / grid.error), bins)
        self._harmless_spike = _HARMLESS_SPIKE * weakest

    def calibration_dwell(self) -> Plan | None:
        if self._partial:
            tuning = self.tunings.only
            ready = tuning.status is Status.OK and tuning.model.trusted
            return self._partial.next(urgent=not ready or tuning.model.rising)
        return self._hopping.next() if self._hopping else None

    def recalibrate_soon(self) -> None:
        if self._partial:
            self._partial.hurry()

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        if not isinstance(measurement.data, tuple):
            return Recovery.nothing(plan, measurement.status)
        if self._partial:
            self._partial.observed(plan.channels)
        if self._hopping:
            self._hopping.observed([(seen.tuner, seen.window) for seen in measurement.data])
        found = [self._detect(*each) for each in self.learn(measurement, time_s)]
        if len(found) == 1 and len(measurement.data[0].channels) == len(plan.channels):
            return found[0]
        return _side_by_side(plan, [seen.channels for seen in measurement.data], found)

    def learn(
        self, measurement: Measurement, time_s: float
    ) -> list[tuple[Powers, NDArray[np.float32], Tuning]]:
        """Teach the noise model. Returns each tuner's powers, their mean, and its tuning."""
        follows = 0 < time_s - self._last_s < 1.001 * self._band.slot_s / self._band.dwells
        learned = []
        for seen in measurement.data if isinstance(measurement.data, tuple) else ():
            spectrum, self._last_s = np.add.reduce(seen.power) / len(seen.power), time_s
            learned.append((seen, spectrum, self.tunings.observe(seen, spectrum, time_s, follows)))
        return learned

    def _detect(self, seen: Powers, spectrum: NDArray[np.float32], tuning: Tuning) -> Recovery:
        grid = self._grid
        spans = self._spans_at(seen.center_hz, seen.channels)
        if (noise := self._noise_in(tuning, spans)) is None:
            return Recovery.nothing(
                Plan(seen.channels), Status.CLIPPED if seen.clipped else Status.CALIBRATING
            )
        if noise.spike:
            center = slice(
                grid.center_column - grid.spike_bins, grid.center_column + grid.spike_bins + 1
            )
            at_center = seen.power[:, center]
            np.maximum(
                at_center - noise.spike,
                np.minimum(at_center, noise.by_column[center]),
                out=at_center,
            )
        given = seen.power, np.reciprocal(noise.by_column), spans
        rest = grid.error, tuning.dispersion.factor, self._min_snr
        log_ratio = weigh(*given, noise.floor.variance, *rest)
        if tuning.step:
            # Part of the dwell had the other floor. What that could explain is neither call.
            beyond = weigh(*given, noise.floor.variance + tuning.step**2, *rest)
            log_ratio = np.minimum(log_ratio, np.maximum(beyond, 0))
        status = Status.CLIPPED if seen.clipped else noise.status
        if status is Status.OK and self._hopping and self._hopping.waiting:
            status = Status.CALIBRATING
        power = channel_sums(spectrum, spans)
        return Recovery(Evidence(log_ratio), power, noise.floor.level, status, noise.heard)

    def _spans_at(self, center_hz: float, channels: Indices) -> Spans:
        """A hopping tuner senses the same channels whenever it has the same centre."""
        hops = self.tunings.hops
        if center_hz not in self._spans or (
            hops and len(self._spans[center_hz].low) != len(channels)
        ):
            held = channels if hops else np.arange(self._band.channels)
            self._spans[center_hz] = spans_of(self._band, self._grid, center_hz, held)
        return self._spans[center_hz].of(channels)

    def noise(self, channels: Indices) -> Noise | None:
        """For a front end with one tuning. None while it has no floor."""
        return self._noise_in(
            self.tunings.only, self._spans_at(self._band.stream.center_hz, channels)
        )

    def _noise_in(self, tuning: Tuning, spans: Spans) -> Noise | None:
        grid, (level, variance) = self._grid, tuning.estimate()
        if not level[grid.cells // 2] < math.inf:
            return None
        by_column, heard_cells = column_floors(level, grid), tuning.model.heard(level)
        floor_variance, heard = channel_doubts(variance, heard_cells, spans, grid)
        status = tuning.status
        if (structured := tuning.structured) is not None and heard.any():
            heard = channel_doubts(variance, heard_cells & ~structured, spans, grid)[1]
            status = Status.STRUCTURED_FLOOR if status is Status.OK and not heard.any() else status
        spike = tuning.spike(level)
        if spike > self._harmless_spike * by_column[grid.center_column]:
            heard &= (spans.last < grid.center_column - grid.spike_bins) | (
                spans.first > grid.center_column + grid.spike_bins
            )
        else:
            spike = 0.0
        floor = Floor(channel_sums(by_column, spans), floor_variance)
        return Noise(floor, heard, status, by_column, _SPIKE_WANDER * spike)


def _side_by_side(plan: Plan, channels: list[Indices], found: list[Recovery]) -> Recovery:
    """Several tuners' findings. One that cannot judge leaves only its own channels unobserved."""
    log_ratio, power, noise = np.full((3, len(plan.channels)), np.nan)
    observed = np.zeros(len(plan.channels), np.bool_)
    for its_channels, recovery in zip(channels, found, strict=True):
        places = plan.channels.searchsorted(its_channels)
        # Where two tuners see a channel, the one that finds more in it counts.
        busier = ~(recovery.evidence.log_ratio <= log_ratio[places])
        log_ratio[places[busier]] = recovery.evidence.log_ratio[busier]
        if recovery.power is not None and recovery.noise is not None:
            power[places[busier]], noise[places[busier]] = (
                recovery.power[busier],
                recovery.noise[busier],
            )
        if recovery.status is Status.OK and recovery.observed is not None:
            observed[places] |= recovery.observed
    statuses = [recovery.status for recovery in found]
    status = Status.OK if Status.OK in statuses else statuses[0]
    return Recovery(Evidence(np.nan_to_num(log_ratio)), power, noise, status, observed)
