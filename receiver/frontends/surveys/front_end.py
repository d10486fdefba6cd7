"""The emulator, driven by a survey."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from policy.interfaces import Floats, Indices, Plan
from receiver.errors import InputError
from receiver.frontends.interfaces import Band, Dwell
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.surveys.replay import Replay
from receiver.settings import Settings


def _bins_of(plan: ChannelPlan, replay: Replay) -> tuple[Indices, Indices]:
    """The first and the end of the survey's bins that each channel overlaps."""
    centers_hz = np.array(replay.channels.centers_hz)
    # A bin that only grazes a channel, as rounded frequencies make it, is not in it.
    half_hz = 0.49 * (replay.channels.total_hz or 0) / len(centers_hz)
    return (
        centers_hz.searchsorted(plan.low_hz - half_hz),
        centers_hz.searchsorted(plan.high_hz + half_hz),
    )


def surveyed_plan(replay: Replay, settings: Settings) -> ChannelPlan:
    """The channels of --band that the survey spans."""
    centers_hz, total_hz = replay.channels.centers_hz, replay.channels.total_hz
    if not (centers_hz and total_hz):
        raise InputError(f"{settings.source} states no frequencies; drop --band")
    half_hz = total_hz / len(centers_hz) / 2
    # rtl_power's last bin is centred a whole bin below the top of the range that it was given.
    return ChannelPlan.of(settings).clipped(
        centers_hz[0] - half_hz, centers_hz[-1] + 2 * half_hz, settings.source
    )


def _regrouped(replay: Replay, plan: ChannelPlan) -> Iterator[Floats]:
    """A channel is busy if any of its bins is, and idle if it has bins and all of them are."""
    first, end = _bins_of(plan, replay)
    for sweep in replay:
        below = np.pad(np.cumsum([sweep == 1, sweep != 0], axis=1), ((0, 0), (1, 0)))
        busy, not_idle = below[:, end] - below[:, first]
        yield np.where(busy, 1.0, np.where((not_idle > 0) | (first == end), np.nan, 0.0))


def sweeps_of(replay: Replay, plan: ChannelPlan | None) -> Iterator[Floats]:
    return _regrouped(replay, plan) if plan else iter(replay)


def surveyed_band(band: Band, replay: Replay, settings: Settings) -> Band:
    """The emulator's `band`, with the frequencies and times that the survey has."""
    stream, centers_hz = band.stream, replay.channels.centers_hz
    if band.plan:
        centers_hz = band.centers_hz
    elif centers_hz and replay.channels.total_hz:
        if settings.rate or settings.center is not None:
            raise InputError(f"{settings.source} states its frequencies; drop --rate and --center")
        stream = dataclasses.replace(
            stream, rate_hz=replay.channels.total_hz, center_hz=(centers_hz[0] + centers_hz[-1]) / 2
        )
    stream = dataclasses.replace(
        stream,
        start_time_ns=replay.start_time_ns,
        # Retuning passes over sweeps, so the number of slots is not known ahead.
        samples=None if settings.retune else replay.sweeps and replay.sweeps * band.slot_samples,
        settings={"threshold": replay.rule.threshold},
    )
    period_s = replay.period_s or band.slot_s
    return dataclasses.replace(band, stream=stream, centers_hz=centers_hz, period_s=period_s)


class SurveyFrontEnd:
    def __init__(
        self, band: Band, replay: Replay, settings: Settings, rng: np.random.Generator
    ) -> None:
        from receiver.frontends.emulator import EmulatorFrontEnd

        self._emulator = EmulatorFrontEnd(band, settings, rng, sweeps_of(replay, band.plan))
        self.band, self._replay = self._emulator.band, replay

    def measure(self, plan: Plan) -> Dwell | None:
        if (dwell := self._emulator.measure(plan)) is None:
            return None
        band, offset_s = self.band, self._replay.offset_s
        slot, within = divmod(dwell.first_sample, band.slot_samples)
        if offset_s is None:
            offset_s = slot * band.slot_s
        offset_s += within / band.slot_samples * band.slot_s
        return structs.replace(dwell, first_sample=round(offset_s * band.stream.rate_hz))

    def close(self) -> None:
        self._emulator.close()
        self._replay.close()
