"""One or more tuners that hop over a band wider than any of them."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from policy.interfaces import Floats, Indices, Plan
from policy.windows import Windows
from receiver.dsp.balance import Balance
from receiver.dsp.grid import Grid
from receiver.dsp.screening import HIDING_SHARE, screen
from receiver.dsp.spectrogram import Analyser
from receiver.errors import InputError, RunError
from receiver.frontends.adapters import swap_iq
from receiver.frontends.aside import floor_aside
from receiver.frontends.interfaces import Band, Capabilities, Dwell, Measurement, Powers
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.plans.tuner import Capture, Tuner, planning_rate_hz
from receiver.frontends.soapy.reader import Device
from receiver.frontends.soapy.reconnect import Reconnector, StoppedError
from receiver.notices import notice
from receiver.settings import Settings
from receiver.status import Status

# This many refusals in a row, of every window there is, end the run.
_MOST_REFUSALS = 8
# The slot takes the first of these that any tuner has. Clipping spoils only that tuner's channels.
_FAULTS = (Status.LOST_SAMPLES, Status.INVALID_SAMPLES, Status.OK, Status.CLIPPED)


def _require_some_tuning(device: Device, centers_hz: Floats) -> None:
    for number, center_hz in enumerate(centers_hz.tolist(), 1):
        try:
            device.tune(center_hz)
        except InputError:
            if number == len(centers_hz):
                raise InputError(f"{device.name} tunes to no part of --band; check it") from None
        else:
            return


class HoppingFrontEnd:
    """A slot is one dwell of each tuner. The time between slots goes on retuning."""

    def __init__(
        self,
        devices: Sequence[Device],
        channels: ChannelPlan,
        band: Band,
        grid: Grid,
        settings: Settings,
        stopping: Callable[[], bool],
    ) -> None:
        self._centers_hz, bounds = channels.tunings(planning_rate_hz(devices), grid.spike_hz)
        if len(devices) > len(bounds):
            raise InputError(
                f"--band takes {len(bounds)} of the {len(devices)} radios; drop a --source"
            )
        for device in devices:
            _require_some_tuning(device, self._centers_hz)
        self._tuners = [Tuner(device, settings.retune, stopping) for device in devices]
        for tuner in self._tuners:
            tuner.measure_settling(self._centers_hz.tolist())
        settle_s = max(tuner.settle_s for tuner in self._tuners)
        settled = dataclasses.replace(settings, retune=settle_s)
        floor = floor_aside(devices, self._centers_hz.tolist(), settled, stopping)
        self._reconnectors = [Reconnector(settings.reconnect, stopping) for _ in devices]
        self._swap_iq, self._analyser = settings.swap_iq, Analyser(grid)
        self._balances = [Balance() for _ in devices]
        self._rows = np.empty((len(devices), grid.window_samples), np.complex64)
        self._pool = ThreadPoolExecutor(len(devices), "tuner")
        self._refused: list[list[int]] = [[] for _ in devices]
        self._noticed: set[tuple[int, int]] = set()
        self._started_s: float | None = None
        self._next_sample = 0

        retune_s = max(tuner.retune_s for tuner in self._tuners)
        retune_slots = (retune_s * grid.rate_hz + grid.window_samples) / band.slot_samples - 1
        self._windows = Windows(bounds, np.arange(len(bounds)), len(devices), retune_slots)
        stream = devices[0].stream
        stream = dataclasses.replace(
            stream,
            center_hz=channels.middle_hz,
            reference_floor=floor,
            settings={**stream.settings, "frontend": "hopping", "retune": settle_s},
        )
        self.band = dataclasses.replace(band, stream=stream, least_samples=None)
        self.capabilities = Capabilities(
            self._windows.widest, grid, windows=self._windows, tuned=True
        )

    def measure(self, plan: Plan) -> Dwell | None:
        self._started_s = self._started_s or time.monotonic()
        try:
            captures, outage_s = self._capture_all(plan.windows)
        except StoppedError:
            return None
        arrived_s, rate_hz = time.monotonic(), self.band.stream.rate_hz
        first, elapsed_s = self._tuners[0], arrived_s - self._started_s
        end = elapsed_s * rate_hz if first.device.paced else first.reader.received
        first_sample = max(round(end) - self.band.slot_samples, self._next_sample)
        self._next_sample = first_sample + self.band.slot_samples

        spectra, statuses, refused = [], [], []
        for tuner, (window, capture) in enumerate(zip(plan.windows, captures, strict=True)):
            channels = self._windows.channels(window)
            self._note_refusal(tuner, window, capture.refusal)
            if capture.refusal:
                refused.append(channels)
            elif capture.center_hz is None:
                statuses.append(Status.LOST_SAMPLES)
            else:
                status = self._prepare(tuner)
                statuses.append(status)
                if status is not Status.INVALID_SAMPLES:
                    samples, clipped = self._rows[tuner], status is Status.CLIPPED
                    power, center_hz = self._analyser.power(samples), capture.center_hz
                    spectra.append(
                        Powers(power, channels, True, center_hz, clipped, samples, tuner, window)
                    )
        status = min(statuses, key=_FAULTS.index, default=Status.INVALID_SAMPLES)
        usable = status in (Status.OK, Status.CLIPPED)
        measurement = Measurement(tuple(spectra) if usable else None, status)
        missing: Indices | None = None
        if refused:
            seen = [channel for spectrum in spectra for channel in spectrum.channels]
            missing = np.setdiff1d(np.concatenate(refused), seen)
        lost = round(outage_s * rate_hz) + sum(capture.lost_samples for capture in captures)
        return Dwell(first_sample, measurement, None, lost, arrived_s, missing)

    def _capture_all(self, windows: Sequence[int]) -> tuple[list[Capture], float]:
        """Also the time that a radio was away. All dwell again once it is back."""
        asked_s = began_s = time.monotonic()
        while True:
            futures = [
                self._pool.submit(tuner.capture, float(self._centers_hz[window]), rows)
                for tuner, window, rows in zip(self._tuners, windows, self._rows, strict=True)
            ]
            failures = [future.exception() for future in futures]
            for tuner, reconnector, failure in zip(
                self._tuners, self._reconnectors, failures, strict=True
            ):
                if failure is None:
                    reconnector.delivered()
                elif not isinstance(failure, RunError):
                    raise failure
                elif not reconnector.recover(failure, tuner.restart):
                    raise StoppedError
            if not any(failures):
                return [future.result() for future in futures], began_s - asked_s
            began_s = time.monotonic()

    def _note_refusal(self, tuner: int, window: int, refusal: str | None) -> None:
        refused, name = self._refused[tuner], self._tuners[tuner].device.name
        if refusal is None:
            refused.clear()
            return
        refused.append(window)
        if len(refused) >= _MOST_REFUSALS and len(set(refused)) == len(self._centers_hz):
            raise RunError(f"{name} no longer tunes to any part of --band; check its connection")
        if (tuner, window) not in self._noticed:
            self._noticed.add((tuner, window))
            center_mhz = self._centers_hz[window] / 1e6
            notice(f"{name} did not tune to {center_mhz:.7g} MHz; channels there stay unknown")

    def _prepare(self, tuner: int) -> Status:
        samples = self._rows[tuner]
        if self._swap_iq:
            swap_iq(samples)
        if (status := screen(samples, HIDING_SHARE)) is not Status.INVALID_SAMPLES:
            self._balances[tuner].correct(samples, samples)
        return status

    def close(self) -> None:
        self._pool.shutdown()
        for tuner in self._tuners:
            tuner.device.close()
