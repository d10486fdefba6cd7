"""Measures a radio, and stores the calibration."""

import math
from collections.abc import Callable
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from policy.interfaces import Floats
from receiver.calibration.request import file_to_write
from receiver.dsp.channelizer import TAPS, Channelizer
from receiver.dsp.screening import screen
from receiver.errors import InputError, RunError
from receiver.frontends.calibration import Calibration
from receiver.frontends.sampler import measuring
from receiver.frontends.sampler.branches import Branches
from receiver.frontends.streams import open_stream
from receiver.notices import notice
from receiver.settings import Settings
from receiver.settings.parsing import expand_home
from receiver.status import Status

_CHANNELS, _SNAPSHOTS, _CAPTURES = 64, 1024, 16
_ANTENNA_BACK = "put the antenna back before a run; with the load, every channel reads idle"


def calibrate(settings: Settings, noise: bool, ask: Callable[[str], object]) -> str:
    """Returns what was measured. `ask` has the user do what the hardware cannot do itself."""
    path = file_to_write(settings, noise)
    if settings.has_mixer:
        with closing(Branches(settings, lambda: False)) as branches:
            calibration = _of_mixer(settings, branches, noise, ask)
    else:
        calibration = _of_tuner(settings, ask)
    calibration.write(path)
    if not calibration.noise:
        _, branch_count, channels = calibration.responses.shape
        return f"Measured {channels} channels through {branch_count} branches"
    where = "a channel" if calibration.mixer else "over the band"
    return f"Measured a noise floor of {10 * math.log10(calibration.noise):.1f} dBFS {where}"


def _floor(levels: Floats) -> float:
    """The median, so that a spur or a stray signal never passes for noise."""
    if not (floor := float(np.median(levels))) > 0:
        raise RunError("no noise from the input was heard; raise --gain")
    if (loud := np.count_nonzero(levels > 2 * floor)) > len(levels) / 16:
        notice(f"{loud} of {len(levels)} channels are 3 dB over the rest; is the input terminated?")
    return floor


def _of_tuner(settings: Settings, ask: Callable[[str], object]) -> Calibration:
    with closing(open_stream(settings, lambda: False)) as source:
        ask("Put a matched load in place of the antenna")
        samples = np.empty((_CAPTURES, _SNAPSHOTS + TAPS - 1, _CHANNELS), np.complex64)
        lost = [source.read(capture.reshape(-1)).lost for capture in samples]
    notice(_ANTENNA_BACK)
    statuses = [
        Status.LOST_SAMPLES if gap else screen(rows)
        for rows, gap in zip(samples, lost, strict=True)
    ]
    good = samples[[status is Status.OK for status in statuses]]
    if len(good) < _CAPTURES / 2:
        spoiled = next(status for status in statuses if status is not Status.OK)
        raise RunError(f"cannot calibrate: most captures were {spoiled}; lower --gain or --rate")
    channelizer = Channelizer(_CHANNELS)
    floor = (
        _floor(np.median([channelizer.power(rows) for rows in good], axis=0))
        / channelizer.noise_width
    )
    return replace(Calibration.blank(settings, source.stream), noise=floor * _CHANNELS)


def _of_mixer(
    settings: Settings, branches: Branches, noise: bool, ask: Callable[[str], object]
) -> Calibration:
    mixer, stream = branches.mixer, branches.device.stream
    if noise:
        if not expand_home(settings.calibration or "").exists():
            raise InputError("measure the mixer first: run this once without --noise")
        stored = Calibration.for_run(settings, stream, (mixer.patterns, *branches.shape))

    def ask_for_tone(channel: int | None) -> None:
        if channel is not None:
            ask(f"Feed the tone into channel {channel}, at the same level as the others")

    branches.ensure_started()
    if mixer.has_load:
        mixer.set_load(True)
    else:
        ask("Put a matched load, or the tone's generator switched off, in place of the antenna")
    try:
        if noise:
            levels, own = measuring.measure_noise(branches, stored.responses)
            return replace(stored, noise=_floor(levels), branch_noise=own.tolist())
        own = np.empty(0) if mixer.patterns else measuring.measure_branch_noise(branches)
        found = measuring.measure_responses(
            branches, mixer.set_tone if mixer.has_tone else ask_for_tone
        )
        return replace(
            Calibration.blank(settings, stream),
            mixer=np.stack([found.real, found.imag], axis=-1).round(6).tolist(),
            fixed_patterns=mixer.patterns > 0,
            branch_noise=own.tolist() or None,
        )
    finally:
        if not mixer.has_load:
            notice(_ANTENNA_BACK)
        branches.use_antenna()
