"""Builds the decoder and policy that the settings ask for.

Importing a module compiles its kernels, so each is imported only when it is chosen, and always
before the first slot.
"""

import math
import pkgutil
from typing import TYPE_CHECKING

import numpy as np

from policy.interfaces import Chain, Policy, Problem
from policy.windows import Windows
from receiver.errors import InputError
from receiver.frontends.interfaces import Band
from receiver.recovery.classic import CLASSICS
from receiver.recovery.interfaces import Decoder
from receiver.settings import Settings
from receiver.settings.parsing import expand_home
from receiver.settings.sensing import HOPPING_POLICIES, POLICIES

if TYPE_CHECKING:
    from receiver.assembly.model_file import ModelFile


def make_decoder(settings: Settings, band: Band, rng: np.random.Generator) -> Decoder:
    classic = CLASSICS.get(settings.decoder or "")
    # A hopping receiver never mixes, and its policy sees to it that the whole band is surveyed.
    branches = band.channels if band.windows else settings.branch_count
    if settings.noiseless:
        from receiver.recovery.exact import ExactDecoder

        gamma = 0 if settings.policy == "k-arm" or band.windows else settings.busy_limit
        return ExactDecoder(band.channels, branches, band.dwell_snapshots, gamma, classic)
    given_floor, min_snr = settings.linear_noise_floor, settings.linear_min_snr
    if band.grid:
        from receiver.recovery.spectra import SpectrumDecoder

        return SpectrumDecoder(band, min_snr, given_floor, rng)
    from receiver.recovery.covariance import CovarianceDecoder
    from receiver.recovery.floor.estimate import NoiseFloor

    noise = NoiseFloor(band, min_snr, given_floor, wary=settings.emulated or None)
    return CovarianceDecoder(band, branches, min_snr, settings.max_false_idle, noise, rng, classic)


def _revisit_slots(settings: Settings, band: Band) -> int | None:
    """--revisit in slots, if each of them began with a retune."""
    if settings.revisit is None:
        return None
    windows = band.windows or Windows.adjacent(band.channels, 1, settings.branch_count)
    hop_s = band.slot_s * (1 + windows.retune_slots)
    slots = math.floor(settings.revisit / hop_s + 1e-9)
    if slots < windows.sweep_slots:
        raise InputError(
            f"--revisit {settings.revisit:g}s is less than one sweep of the band, which takes "
            f"{windows.sweep_slots * hop_s:.4g}s; raise it, or narrow the band"
        )
    return slots


def make_problem(
    settings: Settings, band: Band, decoder: Decoder, rng: np.random.Generator
) -> Problem:
    channels = band.channels
    chain = Chain(np.full(channels, settings.p00), np.full(channels, settings.p10))
    return Problem(
        channels,
        band.windows.widest if band.windows else settings.branch_count,
        chain,
        settings.busy_limit,
        decoder,
        rng,
        settings.horizon,
        settings.rollout,
        band.windows,
        _revisit_slots(settings, band),
    )


def make_policy(
    settings: Settings, band: Band, decoder: Decoder, rng: np.random.Generator
) -> Policy:
    problem = make_problem(settings, band, decoder, rng)
    if isinstance(settings.policy, str) and settings.policy in POLICIES:
        names = HOPPING_POLICIES if band.windows else POLICIES
        policy: Policy = pkgutil.resolve_name(names[settings.policy])(problem)
        return policy
    from receiver.assembly.own_policy import OwnPolicy

    return OwnPolicy(settings.policy, problem, mixes=not (band.windows or band.grid))


def open_model(
    settings: Settings, band: Band, policy: Policy, decoder: Decoder
) -> "ModelFile | None":
    if settings.model is None:
        return None
    from policy.learning import LearnedBelief
    from receiver.assembly.model_file import ModelFile

    if not isinstance(policy.tracker, LearnedBelief):
        raise InputError("--model needs a policy that learns, such as myopic")
    frequencies_hz = (
        None if settings.source == "emulator" and not band.plan else band.frequencies_hz
    )
    return ModelFile(
        expand_home(settings.model),
        policy.tracker,
        getattr(decoder, "levels", None),
        frequencies_hz,
        settings.surveyed,
    )
