"""Builds the decoder and policy that the settings ask for.

Importing a module compiles its kernels, so each is imported only when it is chosen, and always
before the first slot.
"""

import math
import pkgutil
import time
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from policy.interfaces import Chain, Policy, Problem
from policy.windows import Windows
from receiver.errors import InputError
from receiver.frontends.interfaces import Band, Capabilities, FrontEnd
from receiver.recovery.classic import CLASSICS
from receiver.recovery.interfaces import Decoder
from receiver.settings import Settings
from receiver.settings.parsing import expand_home
from receiver.settings.sensing import HOPPING_POLICIES, POLICIES

if TYPE_CHECKING:
    from policy.forecast.grants import Grants
    from receiver.assembly.model_file import ModelFile
    from receiver.recovery.levels import LevelPrior
    from receiver.recovery.unmixed import UnmixedDecoder


class Decoding(NamedTuple):
    """The decoder, and those parts of it that a run reaches into."""

    decoder: Decoder
    unmixed: "UnmixedDecoder | None" = None
    levels: "LevelPrior | None" = None


def make_decoding(settings: Settings, front_end: FrontEnd, rng: np.random.Generator) -> Decoding:
    decoding = _by_front_end(settings, front_end, rng)
    threshold_db = settings.threshold if settings.has_iq else None
    if settings.emulated or (threshold_db, settings.level_offset) == (None, None):
        return decoding
    from receiver.recovery.threshold import LevelDecoder

    decoder = LevelDecoder(decoding.decoder, settings.level_offset or 0, threshold_db)
    return decoding._replace(decoder=decoder)


def _by_front_end(settings: Settings, front_end: FrontEnd, rng: np.random.Generator) -> Decoding:
    band, can = front_end.band, front_end.capabilities
    classic = CLASSICS.get(settings.decoder or "")
    if can.grid is None:
        from receiver.recovery.threshold import SurveyDecoder

        return Decoding(SurveyDecoder(band.channels))
    if settings.noiseless:
        from receiver.recovery.exact import ExactDecoder

        gamma = 0 if settings.policy == "k-arm" or can.windows else settings.busy_limit
        branches = band.channels if can.windows else can.branches
        return Decoding(ExactDecoder(band.channels, branches, band.dwell_snapshots, gamma, classic))
    from receiver.recovery.noise.tunings import Known
    from receiver.recovery.unmixed import UnmixedDecoder

    min_snr = None if settings.min_snr is None else settings.linear_min_snr
    floor_db, offset_db = settings.noise_floor, 0 if settings.emulated else settings.level_offset
    known = Known(
        None if floor_db is None else floor_db - (offset_db or 0), settings.reference_floor
    )
    unmixed = UnmixedDecoder(band, can, min_snr, known)
    # With a branch for each channel, only a policy of the user's own might mix.
    plans_mixtures = can.branches < band.channels or settings.policy not in POLICIES
    if not (can.patterns or (can.mixes and plans_mixtures)):
        return Decoding(unmixed, unmixed)
    from receiver.recovery.covariance import CovarianceDecoder
    from receiver.recovery.fixed_patterns import FixedPatternDecoder

    decoder = CovarianceDecoder(settings, band, can, unmixed, rng, classic)
    return Decoding(
        FixedPatternDecoder(decoder) if can.patterns else decoder, unmixed, decoder.levels
    )


def _revisit_slots(settings: Settings, band: Band, can: Capabilities) -> int | None:
    """--revisit in slots, if each of them began with a retune."""
    if settings.revisit is None:
        return None
    windows = can.windows or Windows.adjacent(band.channels, 1, can.branches)
    hop_s = band.slot_s * (1 + windows.retune_slots)
    slots = math.floor(settings.revisit / hop_s + 1e-9)
    if slots < windows.sweep_slots:
        raise InputError(
            f"--revisit {settings.revisit:g}s is less than one sweep of the band, which takes "
            f"{windows.sweep_slots * hop_s:.4g}s; raise it, or narrow the band"
        )
    return slots


def make_policy(
    settings: Settings, front_end: FrontEnd, decoder: Decoder, rng: np.random.Generator
) -> Policy:
    band, can = front_end.band, front_end.capabilities
    problem = Problem(
        band.channels,
        can.branches,
        Chain(np.full(band.channels, settings.p00), np.full(band.channels, settings.p10)),
        settings.busy_limit,
        decoder,
        rng,
        settings.horizon,
        settings.rollout,
        can.windows,
        _revisit_slots(settings, band, can),
        band.slot_s,
    )
    if can.patterns:
        if settings.policy != "myopic":
            raise InputError("a mixer with fixed patterns works with --policy myopic only")
        from policy.patterns import PatternChooser

        return PatternChooser(problem, can.patterns)
    if isinstance(settings.policy, str) and settings.policy in POLICIES:
        names = HOPPING_POLICIES if can.windows else POLICIES
        policy: Policy = pkgutil.resolve_name(names[settings.policy])(problem)
        return policy
    from receiver.assembly.own_policy import OwnPolicy

    return OwnPolicy(settings.policy, problem, can.mixes)


def make_grants(settings: Settings, band: Band, policy: Policy) -> "Grants":
    """A policy with a tracker of its own still gets grants from a forecaster."""
    from policy.forecast.forecaster import Forecaster
    from policy.forecast.grants import Grants

    forecaster = policy.tracker
    if not isinstance(forecaster, Forecaster):
        forecaster = Forecaster(band.channels, band.slot_s)
    return Grants(forecaster, settings.grant_slots(band.slot_s), settings.max_collision)


def open_model(
    settings: Settings, band: Band, policy: Policy, grants: "Grants", levels: "LevelPrior | None"
) -> "ModelFile | None":
    if settings.model is None:
        return None
    from receiver.assembly.model_file import ModelFile

    if policy.tracker is not grants.forecaster:
        raise InputError("--model needs a policy that learns, such as myopic")
    # A daily cycle is resumed by the time of day, for the sources that run for days.
    if settings.as_live:
        grants.forecaster.set_time_of_day((band.stream.start_time_ns or time.time_ns()) / 1e9)
    elif settings.surveyed:
        grants.forecaster.set_time_of_day((band.stream.start_time_ns or 0) / 1e9)
    frequencies_hz = (
        None if settings.source == "emulator" and not band.centers_hz else band.frequencies_hz
    )
    return ModelFile(
        expand_home(settings.model),
        grants,
        levels,
        frequencies_hz,
        settings.surveyed,
    )
