"""The boundary between the loop and whatever measures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from policy.interfaces import Complexes, Floats, Indices, Plan
from policy.windows import Windows
from receiver.status import Status

if TYPE_CHECKING:
    from receiver.frontends.plans.channels import ChannelPlan
    from receiver.frontends.plans.grid import Grid

#: The thread that reads a radio hands samples on in chunks this long.
CHUNK_S = 0.005
#: Timestamps that are off by this much show no gap.
STAMP_ROUNDING_SAMPLES = 2
#: A radio may round its centre or its rate by this share of the rate.
TUNING_TOLERANCE = 0.01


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
    #: The width about the centre that the radio's filters pass. None: the whole rate.
    heard_hz: float | None = None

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
    #: The share of its SNR that a signal keeps at the least favourable place in a channel.
    worst_gain: float = 1.0
    #: Whether the band has a tuner's shape: filter skirts at the edges, a spike at the centre.
    tuned: bool = False
    #: Whether transmitters keep to the slots, so that one dwell speaks for the whole slot.
    slotted: bool = False
    #: The channels' centres, where they are not spread evenly over the stream.
    centers_hz: tuple[float, ...] | None = None
    #: A slot's length, where its samples do not set it.
    period_s: float | None = None
    #: The channels' edges under --band, and the bins that measure them in IQ samples.
    plan: "ChannelPlan | None" = None
    grid: "Grid | None" = None
    #: What a hopping receiver can sense at once.
    windows: Windows | None = None

    @property
    def slot_samples(self) -> int:
        return self.grid.slot_samples if self.grid else self.channels * self.snapshots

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


class Spectrum(Struct, frozen=True):
    """The mean power in each bin of one tuning, taken for the sake of `channels`."""

    tuner: int
    window: int
    center_hz: float
    time_s: float
    channels: Indices
    power: Floats
    clipped: bool


class Measurement(Struct, frozen=True):
    """What the branches saw. A decoder gets this and nothing else.

    An unmixed plan gives each channel's mean `power`; a mixed one gives `samples`: the snapshots by
    branches, or fewer rows whose outer products have the same sum. IQ under a channel plan gives
    `spectra`. A dwell whose samples are lost or invalid has none of them.
    """

    snapshots: int
    power: Floats | None = None
    samples: Complexes | None = None
    status: Status = Status.OK
    spectra: tuple[Spectrum, ...] = ()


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


class FrontEnd(Protocol):
    @property
    def band(self) -> Band: ...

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
