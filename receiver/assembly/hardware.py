"""Fits the decoder and the policy to what a radio has measured, and what its mixer can do."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from policy.interfaces import Plan, Policy
from receiver.assembly import parts
from receiver.calibration.file import Calibration
from receiver.errors import InputError
from receiver.frontends.interfaces import FrontEnd
from receiver.recovery.fixed_patterns import FixedPatternDecoder
from receiver.recovery.interfaces import Decoder
from receiver.settings import Settings


def with_measured_floor(settings: Settings, front_end: FrontEnd) -> tuple[Settings, str]:
    """The settings with the floor to use, and where it came from. --noise-floor wins."""
    band, noise = front_end.band, getattr(front_end, "noise", None)
    if settings.calibration and not settings.has_mixer:
        noise = (Calibration.for_run(settings, band.stream).noise or 0) / band.channels
    if settings.noiseless:
        return settings, "none"
    if settings.noise_floor is not None:
        return settings, "given"
    if not noise:
        return settings, "estimated"
    return dataclasses.replace(settings, noise_floor=10 * math.log10(noise)), "calibrated"


def make_decoder_and_policy(
    settings: Settings,
    front_end: FrontEnd,
    decoder_rng: np.random.Generator,
    policy_rng: np.random.Generator,
) -> tuple[Decoder, Policy]:
    band = front_end.band
    library: Sequence[Plan] = getattr(front_end, "library", ())
    if library and settings.policy != "myopic":
        raise InputError("a mixer with fixed patterns works with --policy myopic only")
    decoder = parts.make_decoder(settings, band, decoder_rng)
    if not library:
        return decoder, parts.make_policy(settings, band, decoder, policy_rng)
    from policy.patterns import PatternChooser

    floor = settings.linear_noise_floor
    assert floor is not None
    decoder = FixedPatternDecoder(decoder, band.channels, band.dwell_snapshots, floor)
    return decoder, PatternChooser(parts.make_problem(settings, band, decoder, policy_rng), library)
