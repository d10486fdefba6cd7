"""Builds the decoder and policy that the settings ask for.

Importing a module compiles its kernels, so each is imported only when it is chosen, and always
before the first slot.
"""

import pkgutil
from typing import TYPE_CHECKING

import numpy as np

from policy.interfaces import Chain, Policy, Problem
from receiver.errors import InputError
from receiver.frontends.interfaces import Band
from receiver.parsing import expand_home
from receiver.recovery.classic import CLASSICS
from receiver.settings import Settings
from receiver.settings.sensing import POLICIES

if TYPE_CHECKING:
    from receiver.model_file import ModelFile
    from receiver.recovery.interfaces import Decoder


def make_decoder(settings: Settings, band: Band, rng: np.random.Generator) -> "Decoder":
    classic = CLASSICS.get(settings.decoder or "")
    if settings.noiseless:
        from receiver.recovery.exact import ExactDecoder

        gamma = 0 if settings.policy == "k-arm" else settings.busy_limit
        return ExactDecoder(
            band.channels, settings.branch_count, band.dwell_snapshots, gamma, classic
        )
    from receiver.recovery.covariance import CovarianceDecoder
    from receiver.recovery.noise_floor import NoiseFloor

    given_floor = None if settings.noise_floor is None else 10 ** (settings.noise_floor / 10)
    min_snr = 10 ** (settings.min_snr / 10)
    noise = NoiseFloor(band, min_snr, given_floor, wary=settings.emulated)
    return CovarianceDecoder(
        band, settings.branch_count, min_snr, settings.max_false_idle, noise, rng, classic
    )


def make_policy(
    settings: Settings, band: Band, decoder: "Decoder", rng: np.random.Generator
) -> Policy:
    channels = band.channels
    chain = Chain(np.full(channels, settings.p00), np.full(channels, settings.p10))
    problem = Problem(
        channels,
        settings.branch_count,
        chain,
        settings.busy_limit,
        decoder,
        rng,
        settings.horizon,
        settings.rollout,
    )
    if isinstance(settings.policy, str) and settings.policy in POLICIES:
        policy: Policy = pkgutil.resolve_name(POLICIES[settings.policy])(problem)
        return policy
    from receiver.own_policy import OwnPolicy

    return OwnPolicy(settings.policy, problem)


def open_model(
    settings: Settings, band: Band, policy: Policy, decoder: "Decoder"
) -> "ModelFile | None":
    if settings.model is None:
        return None
    from policy.learning import LearnedBelief
    from receiver.model_file import ModelFile

    if not isinstance(policy.tracker, LearnedBelief):
        raise InputError("--model needs a policy that learns, such as myopic")
    frequencies_hz = None if settings.source == "emulator" else band.frequencies_hz
    return ModelFile(
        expand_home(settings.model),
        policy.tracker,
        getattr(decoder, "levels", None),
        frequencies_hz,
    )
