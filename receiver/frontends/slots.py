"""How long a slot is on each kind of source, and the limits on that."""

import math

from receiver.dsp.grid import ROW_TAPS, Grid, channels_across
from receiver.errors import InputError
from receiver.frontends.interfaces import Band, Stream
from receiver.frontends.plans.channels import ChannelPlan
from receiver.settings import Settings
from receiver.settings.band import DEFAULT_SNAPSHOTS, MOST_SNAPSHOTS
from receiver.settings.channel_plan import MOST_CHANNELS

#: The channelizer's filter spans this many snapshots.
LEAST_IQ_SNAPSHOTS = 16
MOST_IQ_SLOT_SAMPLES = 1 << 27
# A mixed dwell holds all its samples at once, and the emulator those of each busy channel too.
_MOST_MIXED_SAMPLES = 1 << 23
_EMULATOR_SLOT_S = 0.01
# Direct detection takes slots about this long, but of enough snapshots to find a 0 dB signal.
_IQ_SLOT_S, _FEWEST_SNAPSHOTS = 0.008, 128
# A short file is cut into this many slots, if that leaves each of them this many snapshots.
_FILE_SLOTS, _FEWEST_FILE_SNAPSHOTS = 32, 64


def emulated_band(settings: Settings, channels: int, plan: ChannelPlan | None) -> Band:
    snapshots = _snapshots(settings, settings.rate and settings.rate / channels)
    _check_mixing(settings, settings.branches_of(channels), channels, snapshots)
    slot_s = settings.slot_time or _EMULATOR_SLOT_S
    rate_hz = settings.rate or channels * snapshots / slot_s
    return Band(
        Stream(rate_hz, plan.middle_hz if plan else settings.center or 0.0),
        channels,
        snapshots,
        settings.dwell_count,
        plan.centers_hz if plan else None,
        tuple(plan.widths_hz.tolist()) if plan else None,
    )


def mixer_snapshots(settings: Settings, branches: int, channels: int, rate_hz: float) -> int:
    """`rate_hz` is one branch's."""
    snapshots = _snapshots(settings, rate_hz)
    _check_mixing(settings, branches, channels, snapshots)
    _check_iq_slot(settings, snapshots, channels * snapshots)
    return snapshots


def iq_band(settings: Settings, stream: Stream, plan: ChannelPlan | None) -> tuple[Band, Grid]:
    """Without a plan, the channels divide the rate evenly."""
    channels = len(plan) if plan else settings.channels
    branches = settings.branches_of(channels)
    width_hz = float(plan.widths_hz.min()) if plan else stream.rate_hz / channels
    across = stream.rate_hz / width_hz
    if round(across) > MOST_CHANNELS:
        raise InputError(
            f"--band has channels under 1/{MOST_CHANNELS:,} of the rate; "
            "widen them, or lower --rate"
        )
    usual = DEFAULT_SNAPSHOTS
    if branches == channels:
        usual = min(max(2 ** round(math.log2(_IQ_SLOT_S * width_hz)), _FEWEST_SNAPSHOTS), usual)
    while usual > _FEWEST_FILE_SNAPSHOTS and (stream.samples or math.inf) < (
        _FILE_SLOTS * usual * across
    ):
        usual //= 2
    usual = max(usual, LEAST_IQ_SNAPSHOTS * settings.dwell_count)
    snapshots = _snapshots(settings, width_hz, usual)
    samples = round(snapshots * across)
    _check_mixing(settings, branches, channels, snapshots)
    _check_iq_slot(settings, snapshots, samples)
    check_length(settings.source, stream.samples, samples)
    grid = Grid.choose(
        stream.rate_hz,
        channels_across(stream.rate_hz, width_hz) if plan else channels,
        samples // settings.dwell_count,
        by_channel=branches < channels,
    )
    band = Band(
        stream,
        channels,
        snapshots,
        settings.dwell_count,
        plan.centers_hz if plan else None,
        tuple(plan.widths_hz.tolist()) if plan else None,
        samples=samples,
        least_samples=min(ROW_TAPS * grid.bins, samples) if settings.dwell_count == 1 else None,
    )
    return band, grid


def _check_iq_slot(settings: Settings, snapshots: int, samples: int) -> None:
    if snapshots < (least := LEAST_IQ_SNAPSHOTS * settings.dwell_count):
        raise InputError(
            f"{snapshots} snapshots a slot are too few for the channel filter; "
            f"raise --snapshots or --slot-time to give at least {least}"
        )
    if samples > MOST_IQ_SLOT_SAMPLES:
        raise InputError(
            f"a slot of {samples:,} samples is over the limit of {MOST_IQ_SLOT_SAMPLES:,}; "
            "lower --channels or --snapshots"
        )


def check_length(name: str, samples: int | None, slot_samples: int) -> None:
    """`samples` is None for a stream whose length is not known."""
    if samples is not None and samples < slot_samples:
        raise InputError(
            f"{name} holds {samples:,} samples and one slot needs {slot_samples:,}; "
            "lower --channels or --snapshots"
        )


def _snapshots(settings: Settings, width_hz: float | None, usual: int = DEFAULT_SNAPSHOTS) -> int:
    dwells = settings.dwell_count
    if not (settings.slot_time and width_hz):
        return settings.snapshots or usual // dwells * dwells
    snapshots = round(settings.slot_time * width_hz / dwells) * dwells
    if not 1 <= snapshots <= MOST_SNAPSHOTS:
        raise InputError(
            f"--slot-time gives {snapshots:,} snapshots a channel at this rate; "
            f"choose one that gives 1 to {MOST_SNAPSHOTS:,}"
        )
    return snapshots


def _check_mixing(settings: Settings, branches: int, channels: int, snapshots: int) -> None:
    samples = branches * snapshots // settings.dwell_count
    mixes = branches < channels and not settings.window
    if mixes and not settings.noiseless and samples > _MOST_MIXED_SAMPLES:
        raise InputError(
            f"{branches} branches would take {samples:,} samples a dwell, over the limit of "
            f"{_MOST_MIXED_SAMPLES:,}; lower --branches, --snapshots or --slot-time"
        )
