"""The messages of the bus and the log. docs/reference.md describes each field."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired, Protocol, TypedDict, get_args

import msgspec

from receiver.status import Status

SCHEMA_VERSION = 1

# Nothing that a page or a spreadsheet could take for anything but a name.
RunId = Annotated[str, msgspec.Meta(pattern=r"^[0-9A-Za-z]+$(?!\n)")]

#: What a run's times are: UTC; a survey's own clock, in no known zone; only seconds into the
#: stream; or not even those, but a count of slots.
Clock = Literal["utc", "local", "offset", "slots"]
#: What its frequencies are: radio frequencies; offsets from an unknown centre; or stand-ins.
Axis = Literal["radio", "offset", "channels"]
#: Only the calls of a receiver that is `ok` count towards an idle call of `mabcss fuse`.
ReceiverState = Literal["ok", "late", "silent", "wrong-clock", "refused", "ended"]


class _Message(msgspec.Struct, frozen=True, tag_field="type", tag=str.lower, omit_defaults=True):
    version: int
    run: RunId


class Run(_Message, frozen=True):
    """The settings, the channels and the addresses of a run."""

    time_ns: int
    settings: dict[str, Any]
    source: str
    channels: int
    branches: int
    snapshots: int
    dwells: int
    rate_hz: float
    center_hz: float
    frequencies_hz: list[float]
    slot_s: float
    slots: int | None
    noise_floor: str
    endpoint: str | None
    history: str | None = None
    dashboard: str | None = None
    window: int | None = None
    gnuradio: str | None = None
    emulated: bool = False
    clock: Clock | None = None
    axis: Axis | None = None
    margin_db: float | None = None
    grant_s: float | None = None
    widths_hz: list[float] | None = None
    inputs: list[str] | None = None
    metrics: str | None = None

    @property
    def title(self) -> str:
        """The source, labelled if the emulator stood between it and the receiver."""
        return self.source + ", emulated" * (self.emulated and self.source != "emulator")


class Addresses(TypedDict):
    """The fields of `Run` that name an output."""

    endpoint: str | None
    history: NotRequired[str | None]
    dashboard: NotRequired[str]
    gnuradio: NotRequired[str]
    metrics: NotRequired[str]


class Decision(_Message, frozen=True):
    """What one slot showed."""

    slot: int
    time_ns: int
    offset_s: float
    duration_s: float
    sensed: list[int]
    idle: list[int]
    busy: list[int]
    p_busy: list[float]
    power_db: list[float | None]
    noise_db: list[float | None]
    belief: list[float]
    status: Status
    truth: list[int] | None = None
    sequence: int | None = None
    # Every decision has these, even if empty, but for those logged before there were grants.
    granted: Sequence[int] = ()
    p_collision: Sequence[float] = ()


class Event(_Message, frozen=True, gc=False):
    """A channel became busy, or idle again."""

    slot: int
    time_ns: int
    offset_s: float
    channel: int
    state: Literal["busy", "idle"]
    frequency_hz: float
    power_db: float | None
    sequence: int


class Emission(_Message, frozen=True, gc=False):
    """One transmission, or as much of it as has been seen."""

    id: int
    final: bool
    slot: int
    time_ns: int
    offset_s: float
    duration_s: float
    seen_s: float
    center_hz: float | None
    bandwidth_hz: float | None
    first_channel: int
    last_channel: int
    power_db: float | None
    snr_db: float | None
    clipped: bool
    sequence: int


class Occupancy(_Message, frozen=True, gc=False):
    """Each channel, summed over an interval."""

    slot: int
    first_slot: int
    slots: int
    time_ns: int
    offset_s: float
    duration_s: float
    statuses: dict[Status, int]
    observed_s: list[float]
    busy_s: list[float]
    idle_s: list[float]
    granted_s: list[float]
    min_db: list[float | None]
    mean_db: list[float | None]
    max_db: list[float | None]
    noise_db: list[float | None]
    longest_idle_s: list[float]
    idle_stretches: list[list[int]]
    transitions: list[list[int]]
    sequence: int
    # Left out where they equal `observed_s`, as they most often do.
    sensed_s: list[float] | None = None
    called_s: list[float] | None = None


class GrantRecord(msgspec.Struct, frozen=True):
    """The grants so far, and how they have kept their promise."""

    per_slot: float
    grant_s: float
    promised_rate: float
    expected_rate: float | None
    seen_rate: float | None
    tightening: float
    least_risk: float | None


class ReceiverHealth(msgspec.Struct, frozen=True):
    """One of the receivers that are fused."""

    name: str
    state: ReceiverState
    lag_s: float | None
    missed_slots: int


class Health(_Message, frozen=True):
    """How well the receiver keeps up."""

    time_ns: int
    slots: int
    latency_ms: float
    max_latency_ms: float
    lost_samples: int
    late_slots: int
    device: str
    grants: GrantRecord | None = None
    receivers: list[ReceiverHealth] | None = None
    dropped: dict[str, int] | None = None


class Score(msgspec.Struct, frozen=True):
    """How the calls compare with the truth."""

    throughput: float
    false_idle_rate: float
    miss_rate: float
    collision_rate: float
    granted: float = 0.0
    grant_collision_rate: float = 0.0


class Model(msgspec.Struct, frozen=True):
    p00: list[float]
    p10: list[float]


class Summary(_Message, frozen=True):
    """The last message of a run."""

    ended: str
    error: str | None
    slots: int
    elapsed_s: float
    idle_per_slot: float
    busy_per_slot: float
    statuses: dict[Status, int]
    lost_samples: int
    late_slots: int
    unread_samples: int
    score: Score | None
    model: Model
    sequence: int | None = None
    longest_gap_slots: int | None = None
    longest_gap_s: float | None = None
    grants: GrantRecord | None = None
    receivers: list[ReceiverHealth] | None = None


class Gap(_Message, frozen=True):
    """Slots, first to last inclusive, that a listener did not receive."""

    first_slot: int
    last_slot: int
    #: The receiver went away meanwhile, so `last_slot` is only the last planned, or `first_slot`.
    open_ended: bool = False


Message = Run | Decision | Event | Emission | Occupancy | Health | Summary | Gap

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Message).decode


TOPICS: dict[type[Message], str] = {kind: kind.__struct_config__.tag for kind in get_args(Message)}
TOPIC_FRAMES = {kind: name.encode() for kind, name in TOPICS.items()}


def known_levels(levels: list[Any]) -> list[float | None]:
    """With None for NaN, which JSON cannot write."""
    if not math.isnan(sum(levels)):
        return levels
    return [level if level == level else None for level in levels]


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"mabcss messages, version {SCHEMA_VERSION}",
        **msgspec.json.schema(Message),
    }


class Sink(Protocol):
    """Takes every message of a run, with its JSON."""

    def send(self, message: Message, encoded: bytes) -> None: ...
