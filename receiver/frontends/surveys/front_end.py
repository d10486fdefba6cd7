"""The emulator, driven by a survey."""

import dataclasses

import numpy as np

from policy.interfaces import Plan
from receiver.errors import InputError
from receiver.frontends.interfaces import Band, Dwell
from receiver.frontends.surveys.replay import Replay
from receiver.settings import Settings


def surveyed_band(band: Band, replay: Replay, settings: Settings) -> Band:
    """The emulator's `band`, with the frequencies and times that the survey has."""
    stream, centers_hz = band.stream, replay.channels.centers_hz
    if centers_hz and replay.channels.total_hz:
        if settings.rate or settings.center is not None:
            raise InputError(f"{settings.source} states its frequencies; drop --rate and --center")
        stream = dataclasses.replace(
            stream, rate_hz=replay.channels.total_hz, center_hz=(centers_hz[0] + centers_hz[-1]) / 2
        )
    stream = dataclasses.replace(
        stream,
        start_time_ns=replay.start_time_ns,
        samples=replay.sweeps and replay.sweeps * band.slot_samples,
        settings={"threshold": replay.rule.threshold},
    )
    period_s = replay.period_s or band.slot_s
    return dataclasses.replace(band, stream=stream, centers_hz=centers_hz, period_s=period_s)


class SurveyFrontEnd:
    def __init__(
        self, band: Band, replay: Replay, settings: Settings, rng: np.random.Generator
    ) -> None:
        from receiver.frontends.emulator import EmulatorFrontEnd

        self._emulator = EmulatorFrontEnd(band, settings, rng, iter(replay))
        self.band, self._replay = self._emulator.band, replay

    def measure(self, plan: Plan) -> Dwell | None:
        if (dwell := self._emulator.measure(plan)) is None:
            return None
        band, offset_s = self.band, self._replay.offset_s
        slot, within = divmod(dwell.first_sample, band.slot_samples)
        if offset_s is None:
            offset_s = slot * band.slot_s
        offset_s += within / band.slot_samples * band.slot_s
        return dataclasses.replace(dwell, first_sample=round(offset_s * band.stream.rate_hz))

    def close(self) -> None:
        self._emulator.close()
        self._replay.close()
