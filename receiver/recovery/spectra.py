"""The decoder for channel plans: an energy detector over the bins that each channel touches."""

import numpy as np

from policy.belief import CERTAIN
from policy.hopping import plan_for
from policy.interfaces import Evidence, Floats, Plan
from policy.planner import sparsity_limit_table
from receiver.dsp.bins import channel_means
from receiver.frontends.interfaces import Band, Measurement, Spectrum
from receiver.recovery.covariance import BUSY_FROM
from receiver.recovery.floor.tunings import TuningFloors
from receiver.recovery.interfaces import Recovery
from receiver.recovery.levels import LevelPrior
from receiver.recovery.sampler import weigh_unmixed
from receiver.status import Status

# Bins overlap a little, so their snapshots are worth this share of independent ones.
_INDEPENDENCE = 0.85
# A skirt may hide a signal beyond this share of the rate from the centre, or where the floor has
# sunk to this share of the passband's: the noise there is the converter's, or an alias.
_CLEAR_REACH, _CLEAR_LEVEL = 0.45, 0.4
# The spike may hide a signal once it adds this share of the weakest one to a channel.
_HARMLESS_SPIKE = 0.25
# A tuning that gives no samples this often is no longer waited for.
_CALIBRATION_TRIES = 3


class SpectrumDecoder:
    """A channel in which the spike or a skirt could hide a signal is busy or unknown.

    Unless `given_floor` states the noise of the narrowest channel, nothing is idle until each
    tuner has tried each window: any of them may be the one that shows the floor.
    """

    def __init__(
        self, band: Band, min_snr: float, given_floor: float | None, rng: np.random.Generator
    ) -> None:
        assert band.plan is not None
        assert band.grid is not None
        self._plan, self._grid, self._windows, self._rng = band.plan, band.grid, band.windows, rng
        self._widths = band.plan.widths_hz / band.grid.bin_hz
        self._weakest = min_snr * band.worst_gain
        self.levels = LevelPrior(band.channels, min(self._weakest, 1))
        self.load = np.ones(band.channels)
        self.yield_table = sparsity_limit_table(band.channels, band.channels, 0)
        shape = (band.windows.tuners, len(band.windows.bounds)) if band.windows else (1, 1)
        given_a_bin = given_floor and given_floor / self._widths.min()
        self._floors = TuningFloors(band.grid, *shape, min_snr, given_a_bin)
        waits = band.windows is not None and given_floor is None
        self._tries_left = np.full(shape, _CALIBRATION_TRIES * waits)

    def adjust(self, plan: Plan) -> Plan:
        windows = self._windows
        if windows is None or not self._tries_left.any():
            return plan
        chosen: list[int] = []
        for tuner, tries_left in enumerate(self._tries_left):
            # Each tuner starts in its own part of the band. A retry waits for the first tries.
            order = np.roll(windows.cover, -tuner * windows.sweep_slots)
            order = order[~np.isin(order, chosen)]
            chosen.append(int(order[tries_left[order].argmax()]))
            tries_left[chosen[-1]] = max(tries_left[chosen[-1]] - 1, 0)
        return plan_for(windows, chosen)

    def decode(self, plan: Plan, measurement: Measurement, belief: Floats) -> Recovery:
        if not measurement.spectra:
            return Recovery.nothing(plan, measurement.status)
        for spectrum in measurement.spectra:
            self._tries_left[spectrum.tuner, spectrum.window] = 0
        found = np.full((3, len(plan.channels)), np.nan)
        trusted = False
        for spectrum in measurement.spectra:
            places = plan.channels.searchsorted(spectrum.channels)
            rows, trusts = self._weigh(spectrum, measurement, belief[places])
            # Where two tuners see a channel, the one that finds more in it counts.
            busier = ~(rows[0] <= found[0, places])
            found[:, places[busier]] = rows[:, busier]
            trusted |= trusts
        status = measurement.status
        if status is Status.OK and not trusted:
            status = Status.CALIBRATING
        return Recovery(
            Evidence(np.where(np.isnan(found[0]), 0, found[0])), found[1], found[2], status
        )

    def _weigh(
        self, spectrum: Spectrum, measurement: Measurement, belief: Floats
    ) -> tuple[Floats, bool]:
        """Rows of evidence, power and noise; and whether the floor may support an idle call."""
        grid, channels = self._grid, spectrum.channels
        tuning, lowering = self._floors.look(spectrum)
        floor = tuning.floor * lowering

        low = (self._plan.low_hz[channels] - spectrum.center_hz) / grid.bin_hz
        high = (self._plan.high_hz[channels] - spectrum.center_hz) / grid.bin_hz
        by_bin = [
            spectrum.power / floor,
            tuning.own_power(spectrum.power, floor) / floor,
            floor,
            tuning.variance,
            tuning.floor < _CLEAR_LEVEL * tuning.level,
        ]
        reading, spike, noise, variance, sunk, bins = channel_means(np.array(by_bin), low, high)

        spiked = spike > _HARMLESS_SPIKE * self._weakest
        snapshots = _INDEPENDENCE * measurement.snapshots * bins
        log_ratio, drawn, _ = weigh_unmixed(
            reading - spike * spiked,
            variance + 1 / snapshots,
            belief,
            self.levels.snrs,
            self.levels.of(channels),
            BUSY_FROM * self._weakest,
            self._rng.random(len(channels)),
        )
        if not spectrum.clipped:
            self.levels.record(channels, drawn)
        trusted = tuning.trusted and not self._tries_left.any()
        skirted = (sunk > 0) | (np.maximum(-low, high) > _CLEAR_REACH * grid.bins)
        least = np.where(spiked | skirted | (spectrum.clipped or not trusted), 0, -CERTAIN)
        noise *= self._widths[channels]
        return np.array([log_ratio.clip(least, CERTAIN), reading * noise, noise]), trusted
