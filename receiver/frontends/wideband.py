"""Any IQ stream as a front end: channelize the whole band, then mix digitally."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Indices, Plan
from receiver.dsp.buffers import aligned_zeros
from receiver.dsp.channelizer import TAPS, Channelizer
from receiver.dsp.mixer import DigitalMixer
from receiver.dsp.screening import screen
from receiver.dsp.spike import Spike
from receiver.frontends.adapters import Tapped
from receiver.frontends.interfaces import Band, Dwell, IqSource, Measurement
from receiver.status import Status

# The filter is centred on the dwell, so it reaches this many rows into the dwells on either side.
_BEHIND = TAPS // 2
_AHEAD = TAPS - 1 - _BEHIND


class WidebandFrontEnd:
    """Where the stream starts, ends or breaks, a dwell has fewer snapshots.

    Padding instead would switch strong signals on at once and splash them over the band.
    With `min_snr`, the centre channel is unknown while it holds only a DC offset.
    """

    def __init__(
        self,
        source: IqSource,
        channels: int,
        snapshots: int,
        dwells: int,
        rng: np.random.Generator,
        min_snr: float | None = None,
    ) -> None:
        # Among several dwells, one that is withheld would leave another's idle call standing.
        self._spike = Spike(channels, min_snr) if min_snr and dwells == 1 else None
        self._source = source
        self._channelizer = Channelizer(channels)
        self._mixer = DigitalMixer(self._channelizer, snapshots // dwells, rng)
        self._rows = aligned_zeros((_BEHIND + snapshots // dwells + _AHEAD, channels), np.complex64)
        self._overlap_rows = 0
        self._position = 0
        self.band = Band(
            source.stream, channels, snapshots, dwells, self._channelizer.worst_gain, tuned=True
        )

    def measure(self, plan: Plan) -> Dwell | None:
        band, rows, snapshots = self.band, self._rows, self.band.dwell_snapshots
        if self._overlap_rows:
            first, held = 0, self._overlap_rows
            rows[:held] = rows[snapshots : snapshots + held]
        else:
            first = held = _BEHIND
        reading = self._source.read(rows[held:].reshape(-1))
        end = held + reading.filled // band.channels
        if end < _BEHIND + snapshots:
            return None

        first_sample = self._position
        self._position += band.dwell_samples
        if reading.lost:
            # The break may lie in the rows read ahead, so the next dwell starts without them.
            self._position += reading.lost + _AHEAD * band.channels
            self._overlap_rows = 0
            measurement, missing = Measurement(0, status=Status.LOST_SAMPLES), None
        else:
            self._overlap_rows = end - snapshots
            measurement, missing = self._carry_out(plan, rows[first:end])
        return Dwell(first_sample, measurement, None, reading.lost, reading.arrived_s, missing)

    def _carry_out(
        self, plan: Plan, rows: NDArray[np.complex64]
    ) -> tuple[Measurement, Indices | None]:
        """Also the channels to make no call on."""
        status = screen(rows)
        if status is Status.INVALID_SAMPLES:
            return Measurement(0, status=status), None
        snapshots, power, spike = len(rows) - TAPS + 1, None, self._spike
        if plan.mixture is not None:
            samples = self._mixer.mix(rows, plan.channels, plan.mixture)
            measurement = Measurement(snapshots, samples=samples, status=status)
        else:
            power = self._channelizer.power(rows)
            sensed = power.take(plan.channels)
            measurement = Measurement(snapshots, power=sensed, status=status)
            if np.count_nonzero(sensed) < len(sensed):
                return Measurement(0, status=Status.INVALID_SAMPLES), None
        if spike and status is Status.OK and spike.is_alone(rows, power):
            return measurement, spike.channel
        return measurement, None

    def tap(self, listener: Callable[[NDArray[np.complex64], int], None]) -> None:
        self._source = Tapped(self._source, listener)

    def close(self) -> None:
        self._source.close()
