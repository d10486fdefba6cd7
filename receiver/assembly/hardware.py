"""Fits the decoder and the policy to what a radio has measured, and what its mixer can do."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from policy.interfaces import Chain, Floats, Plan, Policy, Problem
from receiver.assembly import parts
from receiver.calibration.file import Calibration
from receiver.errors import InputError
from receiver.frontends.interfaces import FrontEnd, Measurement
from receiver.settings import Settings
from receiver.status import Status

if TYPE_CHECKING:
    from receiver.recovery.interfaces import Decoder, Recovery

_PRIMING_LOOKS = 64
# Above this share of recent misfits, a dwell that does fit may do so by chance.
_MOST_MISFITS, _REMEMBERED_DWELLS = 0.25, 32


def with_measured_floor(settings: Settings, front_end: FrontEnd) -> tuple[Settings, str]:
    """The settings with the floor to use, and where it came from. --noise-floor wins."""
    band, noise = front_end.band, getattr(front_end, "noise", None)
    if settings.calibration and settings.frontend != "mixer":
        noise = (Calibration.for_run(settings, band.stream).noise or 0) / band.channels
    if settings.noiseless:
        return settings, "none"
    if settings.noise_floor is not None:
        return settings, "given"
    if not noise:
        return settings, "estimated"
    return dataclasses.replace(settings, noise_floor=10 * math.log10(noise)), "calibrated"


class _WithoutSurveys:
    """Fixed patterns never show one channel alone, so the floor is the measured one throughout."""

    def __init__(self, decoder: "Decoder", channels: int, snapshots: int, floor: float) -> None:
        self._decoder, self.levels = decoder, getattr(decoder, "levels", None)
        self._misfits, self._doubt = 2 * _MOST_MISFITS, Status.CALIBRATING
        look = Measurement(snapshots, power=np.full(channels, floor))
        for _ in range(_PRIMING_LOOKS):
            decoder.decode(Plan(np.arange(channels)), look, np.full(channels, 1 - 1e-6))

    @property
    def yield_table(self) -> Floats:
        return self._decoder.yield_table

    @property
    def load(self) -> Floats:
        return self._decoder.load

    def adjust(self, plan: Plan) -> Plan:
        return plan

    def decode(self, plan: Plan, measurement: Measurement, belief: Floats) -> "Recovery":
        recovery = self._decoder.decode(plan, measurement, belief)
        if misfit := recovery.status is Status.MODEL_MISMATCH:
            self._doubt = Status.MODEL_MISMATCH
        elif recovery.status is not Status.OK:
            return recovery
        self._misfits += (misfit - self._misfits) / _REMEMBERED_DWELLS
        return recovery if self._misfits < _MOST_MISFITS else recovery.nothing(plan, self._doubt)


def make_decoder_and_policy(
    settings: Settings,
    front_end: FrontEnd,
    decoder_rng: np.random.Generator,
    policy_rng: np.random.Generator,
) -> tuple["Decoder", Policy]:
    band = front_end.band
    library: Sequence[Plan] = getattr(front_end, "library", ())
    if library and settings.policy != "myopic":
        raise InputError("a mixer with fixed patterns works with --policy myopic only")
    decoder = parts.make_decoder(settings, band, decoder_rng)
    if not library:
        return decoder, parts.make_policy(settings, band, decoder, policy_rng)
    from policy.patterns import PatternChooser

    assert settings.noise_floor is not None
    floor = 10 ** (settings.noise_floor / 10)
    decoder = _WithoutSurveys(decoder, band.channels, band.dwell_snapshots, floor)
    chain = Chain(np.full(band.channels, settings.p00), np.full(band.channels, settings.p10))
    problem = Problem(
        band.channels, settings.branch_count, chain, settings.busy_limit, decoder, policy_rng
    )
    return decoder, PatternChooser(problem, library)
