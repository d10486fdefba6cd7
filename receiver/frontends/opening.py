"""Opens the front end that the settings ask for, importing only that one."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from receiver.errors import InputError
from receiver.frontends.adapters import Counted, Swapped, too_short
from receiver.frontends.interfaces import Band, FrontEnd, IqSource, Stream
from receiver.settings import Settings
from receiver.settings.band import DEFAULT_SNAPSHOTS, MOST_SNAPSHOTS
from receiver.settings.consistency import check_mixed_samples

_EMULATOR_SLOT_S = 0.01
# The channelizer's filter spans this many snapshots.
_LEAST_IQ_SNAPSHOTS = 16
_MOST_IQ_SLOT_SAMPLES = 1 << 27


def open_front_end(
    settings: Settings, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    if settings.surveyed:
        return _survey(settings, rng)
    if settings.emulated:
        band = _emulated_band(settings)
        from receiver.frontends.emulator import EmulatorFrontEnd

        return EmulatorFrontEnd(band, settings, rng)
    with ExitStack() as undo:
        source = undo.enter_context(closing(_open_source(settings, stopping)))
        snapshots = _iq_snapshots(settings, source.stream)
        if source.stream.samples is None and source.stream.batch_s is None:
            name = "standard input" if settings.source == "-" else settings.source
            source = Counted(source, name, settings.channels * snapshots, stopping)
        if settings.swap_iq:
            source = Swapped(source)
        from receiver.frontends.wideband import WidebandFrontEnd

        front_end = WidebandFrontEnd(
            source, settings.channels, snapshots, settings.dwell_count, rng
        )
        undo.pop_all()
    return front_end


def _survey(settings: Settings, rng: np.random.Generator) -> FrontEnd:
    from receiver.frontends.surveys.front_end import SurveyFrontEnd, surveyed_band
    from receiver.frontends.surveys.replay import Replay

    with ExitStack() as undo:
        replay = undo.enter_context(closing(Replay(settings)))
        settings = dataclasses.replace(settings, channels=replay.channels.count)
        band = surveyed_band(_emulated_band(settings), replay, settings)
        front_end = SurveyFrontEnd(band, replay, settings, rng)
        undo.pop_all()
    return front_end


def _emulated_band(settings: Settings) -> Band:
    snapshots = _snapshots(settings, settings.rate)
    check_mixed_samples(settings, snapshots)
    rate_hz = settings.rate or settings.channels * snapshots / (
        settings.slot_time or _EMULATOR_SLOT_S
    )
    return Band(
        Stream(rate_hz, settings.center or 0.0),
        settings.channels,
        snapshots,
        settings.dwell_count,
        slotted=True,
    )


def _open_source(settings: Settings, stopping: Callable[[], bool]) -> IqSource:
    if settings.radio_arguments is not None:
        from receiver.frontends.live import open_live_source

        return open_live_source(settings, stopping)
    from receiver.frontends.recording import Recording

    return Recording(settings, stopping, partial(_iq_snapshots, settings))


def _snapshots(settings: Settings, rate_hz: float | None) -> int:
    dwells = settings.dwell_count
    if not (settings.slot_time and rate_hz):
        return settings.snapshots or DEFAULT_SNAPSHOTS // dwells * dwells
    snapshots = round(settings.slot_time * rate_hz / settings.channels / dwells) * dwells
    if not 1 <= snapshots <= MOST_SNAPSHOTS:
        raise InputError(
            f"--slot-time gives {snapshots:,} snapshots a channel at this rate; "
            f"choose one that gives 1 to {MOST_SNAPSHOTS:,}"
        )
    return snapshots


def _iq_snapshots(settings: Settings, stream: Stream) -> int:
    snapshots = _snapshots(settings, stream.rate_hz)
    check_mixed_samples(settings, snapshots)
    samples = settings.channels * snapshots
    if snapshots < (least := _LEAST_IQ_SNAPSHOTS * settings.dwell_count):
        raise InputError(
            f"{snapshots} snapshots a slot are too few for the channel filter; "
            f"raise --snapshots or --slot-time to give at least {least}"
        )
    if samples > _MOST_IQ_SLOT_SAMPLES:
        raise InputError(
            f"a slot of {samples:,} samples is over the limit of {_MOST_IQ_SLOT_SAMPLES:,}; "
            "lower --channels or --snapshots"
        )
    if stream.samples is not None and stream.samples < samples:
        raise too_short(settings.source, stream.samples, samples)
    return snapshots
