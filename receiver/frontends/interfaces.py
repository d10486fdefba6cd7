"""The boundary between the loop and whatever measures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from policy.interfaces import Complexes, Floats, Indices, Plan
from policy.windows import Windows
from receiver.bus.messages import Clock
from receiver.dsp.grid import Grid
from receiver.status import Status

#: The thread that reads a radio hands samples on in chunks this long.
CHUNK_S = 0.005
#: Timestamps that are off by this much show no gap.
STAMP_ROUNDING_SAMPLES = 2
#: A radio may round its centre or its rate by this share of the rate.
TUNING_TOLERANCE = 0.01
#: A radio's gain may still be settling this long after its start.
WARM_UP_S = 0.05


@dataclass(frozen=True, slots=True)
class Stream:
    """A stream of IQ samples, as its source reports it."""

    rate_hz: float
    center_hz: float
    #: The UTC time of the first sample, for a dated recording.
    start_time_ns: int | None = None
    #: The length, for a stream that has one.
    samples: int | None = None
    #: A radio keeps its own time, and hands samples over in batches this long.
    batch_s: float | None = None
    gain_db: float | None = None
    #: Settings that the source has chosen or read for itself, by name.
    settings: Mapping[str, object] = field(default_factory=dict, hash=False)
    #: Whether it may be opened again, to be read ahead.
    rereadable: bool = False
    #: The width about the centre that the radio's analog filter passes, if not the whole rate.
    heard_hz: float | None = None
    #: The noise that the radio showed at other tunings, as --reference-floor takes it.
    reference_floor: tuple[float, ...] | None = None
    #: What its times are, where that does not follow from the fields above.
    clock: Clock | None = None

    @property
    def in_force(self) -> dict[str, object]:
        """What the `run` message reports in place of the settings as given."""
        return {**self.settings} | ({} if self.gain_db is None else {"gain": self.gain_db})


@dataclass(frozen=True, slots=True)
class Band:
    """How a front end divides a stream into channels, slots and dwells."""

    stream: Stream
    channels: int
    snapshots: int
    dwells: int = 1
    #: The channels' centres and widths, where they are not spread evenly over the stream.
    centers_hz: tuple[float, ...] | None = None
    widths_hz: tuple[float, ...] | None = None
    #: A slot's length, where its samples do not set it.
    period_s: float | None = None
    #: The samples of a slot, where they are not N times M.
    samples: int | None = None
    #: The end of a stream makes a last, shorter slot if it has this many samples.
    least_samples: int | None = None
    #: Whether the source knows its channels by number alone, so that their centres mean nothing.
    numbered: bool = False
    #: How far over its floor a survey's level is busy.
    margin_db: float | None = None

    @property
    def slot_samples(self) -> int:
        return self.samples or self.channels * self.snapshots

    def slots_in(self, samples: int) -> int:
        whole, rest = divmod(samples, self.slot_samples)
        return whole + (rest >= (self.least_samples or self.slot_samples))

    @property
    def dwell_snapshots(self) -> int:
        return self.snapshots // self.dwells

    @property
    def dwell_samples(self) -> int:
        return self.slot_samples // self.dwells

    @property
    def slot_s(self) -> float:
        return self.period_s or self.slot_samples / self.stream.rate_hz

    @property
    def frequencies_hz(self) -> list[float]:
        if self.centers_hz is not None:
            return list(self.centers_hz)
        spacing_hz = self.stream.rate_hz / self.channels
        middle = self.channels // 2
        return [self.stream.center_hz + (i - middle) * spacing_hz for i in range(self.channels)]


Listener = Callable[[NDArray[np.complex64], int], None]


@dataclass(frozen=True, slots=True)
class Capabilities:
    """Which plans a front end can carry out, and what its measurements are like."""

    #: How many channels it can sense at once without mixing them.
    branches: int
    #: How finely it measures unmixed channels. None if it gives levels that are already judged.
    grid: Grid | None
    #: Whether it takes any mixture; or else the only plans that it takes; or what it can hop to.
    mixes: bool = False
    patterns: tuple[Plan, ...] = ()
    windows: Windows | None = None
    #: Whether the band has a tuner's shape: filter skirts at the edges, a spike at the centre.
    tuned: bool = False
    #: Whether transmitters keep to the slots, so that one dwell speaks for the whole slot.
    slotted: bool = False
    #: The share of its SNR that a mixed signal keeps at the least favourable place in a channel.
    worst_gain: float = 1.0
    #: A channel's noise power, from a calibration that the front end holds.
    noise: float | None = None
    #: Shows a listener the samples of a single stream, and how many were lost before them.
    tap: Callable[[Listener], None] | None = None


class Powers(Struct, frozen=True):
    """Rows by the columns of the grid, taken for the sake of `channels`.

    Unless it is `whole`, the grid's cells are the channels, and only those sensed hold any power.
    """

    power: NDArray[np.float32]
    channels: Indices
    whole: bool
    center_hz: float
    clipped: bool = False
    #: The IQ samples that it was made from, if there were any.
    samples: NDArray[np.complex64] | None = None
    tuner: int = 0
    window: int = 0
    #: Where the first row's own time begins, in samples from the dwell's start.
    first_row: float = 0.0


class BranchSamples(Struct, frozen=True):
    """The snapshots by branches of a mixture, or fewer rows whose outer products sum alike."""

    samples: Complexes
    snapshots: int
    #: The snapshots as they came, at any scale, where `samples` only stands for them.
    series: Complexes | None = None


class Levels(Struct, frozen=True):
    """What a survey says of every channel: 1 busy, 0 idle or NaN; and its power and noise."""

    occupancy: Floats
    power: Floats
    noise: Floats


class Measurement(Struct, frozen=True):
    """What the branches saw. A decoder gets this and nothing else.

    An unmixed plan gives the `Powers` of each tuner. Lost or invalid samples give no data.
    """

    data: tuple[Powers, ...] | BranchSamples | Levels | None
    status: Status = Status.OK


def channel_powers(
    band: Band, channels: Indices, power: Floats, clipped: bool = False
) -> tuple[Powers]:
    """For a front end that measures one mean power in each of `channels`."""
    row = np.zeros((1, band.channels), np.float32)
    row[0, channels] = power
    return (Powers(row, channels, False, band.stream.center_hz, clipped),)


class Dwell(Struct, frozen=True):
    """A measurement and its place in the stream."""

    first_sample: int
    measurement: Measurement
    truth: Indices | None = None
    lost_samples: int = 0
    #: When a radio handed over the dwell's last sample, on the monotonic clock.
    arrived_s: float | None = None
    #: Channels that the source has no usable data for. They stay unknown, whatever they measure.
    missing: Indices | None = None
    #: Its length, if the stream ended within it.
    samples: int | None = None


class FrontEnd(Protocol):
    @property
    def band(self) -> Band: ...

    @property
    def capabilities(self) -> Capabilities: ...

    def measure(self, plan: Plan) -> Dwell | None:
        """Carry out the plan for the next dwell; None once the stream has ended."""

    def close(self) -> None: ...


class Reading(Struct, frozen=True):
    """How many samples a read filled, and how many went missing before or among them."""

    filled: int
    lost: int = 0
    arrived_s: float | None = None


class IqSource(Protocol):
    @property
    def stream(self) -> Stream: ...

    def read(self, out: NDArray[np.complex64]) -> Reading:
        """Fill `out`, at a full scale of 1. It falls short only when the stream has ended."""

    def close(self) -> None: ...
