"""How long a slot is on each kind of source, and the limits on that."""

from receiver.errors import InputError
from receiver.frontends.interfaces import Band, Stream
from receiver.frontends.plans.channels import ChannelPlan
from receiver.settings import Settings
from receiver.settings.band import DEFAULT_SNAPSHOTS, MOST_SNAPSHOTS

#: The channelizer's filter spans this many snapshots.
LEAST_IQ_SNAPSHOTS = 16
MOST_IQ_SLOT_SAMPLES = 1 << 27
# A mixed dwell holds all its samples at once, and the emulator those of each busy channel too.
_MOST_MIXED_SAMPLES = 1 << 23
_EMULATOR_SLOT_S = 0.01


def emulated_band(settings: Settings, plan: ChannelPlan | None) -> Band:
    snapshots = _snapshots(settings, settings.rate)
    slot_s = settings.slot_time or _EMULATOR_SLOT_S
    rate_hz = settings.rate or settings.channels * snapshots / slot_s
    return Band(
        Stream(rate_hz, plan.middle_hz if plan else settings.center or 0.0),
        settings.channels,
        snapshots,
        settings.dwell_count,
        centers_hz=plan.centers_hz if plan else None,
        plan=plan,
    )


def iq_snapshots(settings: Settings, stream: Stream) -> int:
    snapshots = _snapshots(settings, stream.rate_hz)
    samples = settings.channels * snapshots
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
    check_length(settings.source, stream.samples, samples)
    return snapshots


def check_length(name: str, samples: int | None, slot_samples: int) -> None:
    """`samples` is None for a stream whose length is not known."""
    if samples is not None and samples < slot_samples:
        raise InputError(
            f"{name} holds {samples:,} samples and one slot needs {slot_samples:,}; "
            "lower --channels or --snapshots"
        )


def _snapshots(settings: Settings, rate_hz: float | None) -> int:
    dwells = settings.dwell_count
    snapshots = settings.snapshots or DEFAULT_SNAPSHOTS // dwells * dwells
    if settings.slot_time and rate_hz:
        snapshots = round(settings.slot_time * rate_hz / settings.channels / dwells) * dwells
        if not 1 <= snapshots <= MOST_SNAPSHOTS:
            raise InputError(
                f"--slot-time gives {snapshots:,} snapshots a channel at this rate; "
                f"choose one that gives 1 to {MOST_SNAPSHOTS:,}"
            )
    branches = settings.branch_count
    samples = branches * snapshots // dwells
    mixes = branches < settings.channels and not settings.window
    if mixes and not settings.noiseless and samples > _MOST_MIXED_SAMPLES:
        raise InputError(
            f"{branches} branches would take {samples:,} samples a dwell, over the limit of "
            f"{_MOST_MIXED_SAMPLES:,}; lower --branches, --snapshots or --slot-time"
        )
    return snapshots
