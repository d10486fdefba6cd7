"""A survey as a front end: measured as it stands, or as the occupancy of the emulator."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from policy.interfaces import Floats, Indices, Plan
from receiver.errors import InputError
from receiver.frontends.interfaces import Band, Capabilities, Dwell, Levels, Measurement
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.surveys.occupancy import merged
from receiver.frontends.surveys.replay import Replay
from receiver.settings import Settings
from receiver.status import Status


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
    edges = np.column_stack([first, end]).ravel()
    for cells in replay.with_levels():
        joined = merged(np.pad(cells, ((0, 0), (0, 1))), edges)[:, ::2]
        yield np.where(first == end, np.nan, joined)


def sweeps_of(replay: Replay, plan: ChannelPlan | None) -> Iterator[Floats]:
    return _regrouped(replay, plan) if plan else replay.with_levels()


def surveyed_band(band: Band, replay: Replay, settings: Settings) -> Band:
    """The emulator's `band`, with the frequencies and times that the survey has."""
    stream, centers_hz = band.stream, replay.channels.centers_hz
    if band.centers_hz:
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
        clock=replay.clock,
    )
    period_s = replay.period_s or band.slot_s
    return dataclasses.replace(
        band,
        stream=stream,
        centers_hz=centers_hz,
        period_s=period_s,
        numbered=not (centers_hz or settings.rate),
        margin_db=replay.margin_db,
    )


def _offset_s(replay: Replay, band: Band, slot: int) -> float:
    return slot * band.slot_s if replay.offset_s is None else replay.offset_s


class SurveyFrontEnd:
    """Every channel is sensed in every sweep, at the level that the file gives it."""

    def __init__(self, band: Band, replay: Replay, plan: ChannelPlan | None) -> None:
        self.band, self.capabilities = band, Capabilities(band.channels, None, slotted=True)
        self._replay, self._sweeps = replay, enumerate(sweeps_of(replay, plan))

    def measure(self, plan: Plan) -> Dwell | None:
        for slot, cells in self._sweeps:
            power, noise = np.exp(cells[1:] * (math.log(10) / 10), order="C")
            measurement = Measurement(Levels(cells[0], power, noise))
            if np.isnan(cells[0]).all():
                measurement = Measurement(None, Status.INVALID_SAMPLES)
            offset_s = _offset_s(self._replay, self.band, slot)
            return Dwell(round(offset_s * self.band.stream.rate_hz), measurement)
        return None

    def close(self) -> None:
        self._replay.close()


class EmulatedSurveyFrontEnd:
    def __init__(
        self,
        band: Band,
        replay: Replay,
        plan: ChannelPlan | None,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        from receiver.frontends.emulator import EmulatorFrontEnd

        occupancy = (rows[0] for rows in sweeps_of(replay, plan))
        self._emulator = EmulatorFrontEnd(band, settings, rng, occupancy)
        self.band, self.capabilities, self._replay = band, self._emulator.capabilities, replay

    def measure(self, plan: Plan) -> Dwell | None:
        if (dwell := self._emulator.measure(plan)) is None:
            return None
        band = self.band
        slot, within = divmod(dwell.first_sample, band.slot_samples)
        offset_s = _offset_s(self._replay, band, slot) + within / band.slot_samples * band.slot_s
        return structs.replace(dwell, first_sample=round(offset_s * band.stream.rate_hz))

    def close(self) -> None:
        self._emulator.close()
        self._replay.close()
