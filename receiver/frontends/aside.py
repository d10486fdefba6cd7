"""Measures a radio's noise at other tunings, which a signal that fills its own does not reach."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from policy.interfaces import Floats
from receiver.dsp.grid import Grid
from receiver.dsp.screening import HIDING_SHARE, screen
from receiver.dsp.spectrogram import Analyser
from receiver.errors import RunError
from receiver.frontends.adapters import swap_iq
from receiver.frontends.plans.tuner import Tuner
from receiver.frontends.soapy.reader import Device
from receiver.frontends.soapy.reconnect import Reconnector, StoppedError
from receiver.settings import Settings
from receiver.status import Status

_POINTS = 64
# A capture lasts this long, but has enough samples to measure each point within 0.3 dB.
_CAPTURE_S, _FEWEST_SAMPLES, _MOST_SAMPLES = 0.02, 1 << 14, 1 << 16
# Far enough to leave a television channel and its neighbour, or a Wi-Fi channel.
_FAR_HZ = 22e6
# Beyond this share of the frequency, a tuner's gain and its antenna are no longer the same.
_NEAR_SHARE = 0.1


def floor_aside(
    devices: Sequence[Device],
    tunings_hz: Sequence[float],
    settings: Settings,
    stopping: Callable[[], bool],
) -> tuple[float, ...] | None:
    """The floor beyond the first and last of `tunings_hz`, as --reference-floor takes it.

    It is that of the noisiest radio. None if a floor is given, or a radio tunes nowhere else.
    The radios are left stopped, and tuned aside.
    """
    if settings.noise_floor is not None or settings.calibration or settings.reference_floor:
        return None
    centers_hz = _centers_aside_hz(tunings_hz[0], tunings_hz[-1], devices[0].stream.rate_hz)
    floors = []
    for device in devices:
        if not (levels := _levels(device, list(centers_hz), settings, stopping)):
            return None
        floors.append(np.min(levels, axis=0))
    return tuple(round(10 * float(level), 2) for level in np.log10(np.max(floors, axis=0) + 1e-25))


def _centers_aside_hz(low_hz: float, high_hz: float, rate_hz: float) -> list[float]:
    far_hz = min(max(_FAR_HZ, 2 * rate_hz), _NEAR_SHARE * low_hz)
    offsets_hz = [rate_hz] + [far_hz] * (far_hz > rate_hz)
    centers_hz = (
        hz for offset_hz in offsets_hz for hz in (high_hz + offset_hz, low_hz - offset_hz)
    )
    return [hz for hz in centers_hz if hz >= rate_hz / 2]


def _levels(
    device: Device, centers_hz: list[float], settings: Settings, stopping: Callable[[], bool]
) -> list[Floats]:
    """The power at each point of each tuning."""
    rate_hz = device.stream.rate_hz
    count = min(max(round(_CAPTURE_S * rate_hz), _FEWEST_SAMPLES), _MOST_SAMPLES)
    grid = Grid.choose(rate_hz, _POINTS, count, by_channel=True)
    analyser, samples = Analyser(grid), np.empty(grid.window_samples, np.complex64)
    tuner, levels = Tuner(device, settings.retune, stopping), []
    reconnector = Reconnector(settings.reconnect, stopping)
    with suppress(StoppedError):
        while centers_hz and not stopping():
            try:
                capture = tuner.capture(centers_hz[-1], samples)
            except RunError as failure:
                reconnector.recover(failure, tuner.restart)
                continue
            reconnector.delivered()
            centers_hz.pop()
            if capture.center_hz is None or screen(samples, HIDING_SHARE) is not Status.OK:
                continue
            if settings.swap_iq:
                swap_iq(samples)
            power = analyser.power(samples)[:, grid.first_cell_column :][:, : grid.bins]
            levels.append(power.reshape(grid.rows, _POINTS, -1).mean(axis=(0, 2)) * grid.bins)
    if stopping():
        return []
    tuner.reader.stop()
    return levels
