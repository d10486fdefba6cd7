"""Builds the front end, decoder and policy that the settings ask for.

Importing a module compiles its kernels, so each is imported only when it is chosen, and always
before the first slot.
"""

import pkgutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from policy.interfaces import Chain, Policy, Problem
from receiver.errors import InputError
from receiver.frontends.interfaces import Band, FrontEnd, IqSource, Stream
from receiver.parsing import expand_home
from receiver.recovery.classic import CLASSICS, solve_classically
from receiver.settings import DEFAULT_SNAPSHOTS, MOST_SNAPSHOTS, POLICIES, Settings

if TYPE_CHECKING:
    from receiver.recovery.interfaces import Decoder

_EMULATOR_SLOT_S = 0.01
# The channelizer's filter spans this many snapshots.
_LEAST_IQ_SNAPSHOTS = 16
_MOST_IQ_SLOT_SAMPLES = 1 << 27


def open_front_end(
    settings: Settings, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    if settings.emulated:
        return _emulator(settings, rng)
    with ExitStack() as undo:
        source = undo.enter_context(closing(_open_source(settings, stopping)))
        snapshots = _snapshots(settings, source.stream.rate_hz)
        _check_iq_slot(settings, source.stream, snapshots)
        from receiver.frontends.wideband import WidebandFrontEnd

        front_end = WidebandFrontEnd(
            source, settings.channels, snapshots, settings.dwell_count, rng
        )
        undo.pop_all()
    return front_end


def _emulator(settings: Settings, rng: np.random.Generator) -> FrontEnd:
    from channel_emulator.occupancy import Scene
    from receiver.frontends.emulator import EmulatorFrontEnd

    snapshots = _snapshots(settings, settings.rate)
    rate_hz = settings.rate or settings.channels * snapshots / (
        settings.slot_time or _EMULATOR_SLOT_S
    )
    band = Band(
        Stream(rate_hz, settings.center or 0.0),
        settings.channels,
        snapshots,
        settings.dwell_count,
        slotted=True,
    )
    scene = Scene(settings.channels, settings.p00, settings.p10, settings.snr, settings.hold_snr)
    return EmulatorFrontEnd(band, scene, not settings.noiseless, rng)


def _open_source(settings: Settings, stopping: Callable[[], bool]) -> IqSource:
    if (arguments := settings.radio_arguments) is not None:
        from receiver.frontends.radio import Radio
        from receiver.frontends.soapy_device import SoapyDevice

        return Radio(
            SoapyDevice(arguments, settings.rate, settings.center, settings.gain), stopping
        )
    from receiver.frontends.recording import Recording

    return Recording(expand_home(settings.source), settings.format, settings.rate, settings.center)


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


def _check_iq_slot(settings: Settings, stream: Stream, snapshots: int) -> None:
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
        raise InputError(
            f"{settings.source} holds {stream.samples:,} samples and one slot needs {samples:,}; "
            "lower --channels or --snapshots"
        )


def make_decoder(settings: Settings, band: Band, rng: np.random.Generator) -> "Decoder":
    classic = CLASSICS.get(settings.decoder or "")
    if settings.noiseless:
        from receiver.recovery.exact import ExactDecoder

        gamma = 0 if settings.policy == "k-arm" else settings.busy_limit
        return ExactDecoder(
            band.channels, settings.branch_count, band.dwell_snapshots, gamma, classic
        )
    from receiver.recovery.covariance import CovarianceDecoder
    from receiver.recovery.sampler import sample_posterior

    solver = partial(solve_classically, classic) if classic else partial(sample_posterior, rng=rng)
    given_floor = None if settings.noise_floor is None else 10 ** (settings.noise_floor / 10)
    min_snr = 10 ** (settings.min_snr / 10)
    return CovarianceDecoder(band, settings.branch_count, min_snr, given_floor, solver)


def make_policy(settings: Settings, decoder: "Decoder", rng: np.random.Generator) -> Policy:
    channels = settings.channels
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
