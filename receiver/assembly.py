"""Builds the decoder and policy that the settings ask for.

Importing a module compiles its kernels, so each is imported only when it is chosen, and always
before the first slot.
"""

import pkgutil
from typing import TYPE_CHECKING

import numpy as np

from policy.interfaces import Chain, Policy, Problem
from receiver.frontends.interfaces import Band
from receiver.recovery.classic import CLASSICS
from receiver.settings import Settings
from receiver.settings.sensing import POLICIES

if TYPE_CHECKING:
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
