"""Measures a radio's noise at other tunings, which a signal that fills its own does not reach."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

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
    device: Device, settings: Settings, stopping: Callable[[], bool]
) -> tuple[float, ...] | None:
    """The least power at each point of the band, as --reference-floor takes it.

    The radio is left stopped, at its own centre. None if it tunes nowhere else.
    """
    rate_hz, center_hz = device.stream.rate_hz, device.stream.center_hz
    count = min(max(round(_CAPTURE_S * rate_hz), _FEWEST_SAMPLES), _MOST_SAMPLES)
    grid = Grid.choose(rate_hz, _POINTS, count, by_channel=True)
    analyser, samples = Analyser(grid), np.empty(grid.window_samples, np.complex64)
    far_hz = min(max(_FAR_HZ, 2 * rate_hz), _NEAR_SHARE * center_hz)
    offsets_hz = [rate_hz, -rate_hz] + [far_hz, -far_hz] * (far_hz > rate_hz)
    tuner, levels = Tuner(device, None, stopping), []
    reconnector = Reconnector(settings.reconnect, stopping)
    centers_hz = [center_hz + hz for hz in offsets_hz if center_hz + hz >= rate_hz / 2]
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
        return None
    tuner.reader.stop()
    device.tune(center_hz)
    if not levels:
        return None
    return tuple(round(10 * float(level), 2) for level in np.log10(np.min(levels, axis=0) + 1e-25))
