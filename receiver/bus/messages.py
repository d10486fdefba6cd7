"""The messages of the bus and the log. docs/messages.md describes each field."""

from typing import Any, Protocol

import msgspec

from receiver.status import Status

SCHEMA_VERSION = 1


class _Message(msgspec.Struct, frozen=True, tag_field="type", tag=str.lower, omit_defaults=True):
    version: int
    run: str


class Run(_Message, frozen=True):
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


class Decision(_Message, frozen=True):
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


class Health(_Message, frozen=True):
    time_ns: int
    slots: int
    latency_ms: float
    max_latency_ms: float
    lost_samples: int
    late_slots: int
    device: str


class Score(msgspec.Struct, frozen=True):
    """How the calls compare with the truth."""

    throughput: float
    false_idle_rate: float
    miss_rate: float
    collision_rate: float


class Model(msgspec.Struct, frozen=True):
    p00: list[float]
    p10: list[float]


class Summary(_Message, frozen=True):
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


class Gap(_Message, frozen=True):
    """Slots, first to last inclusive, that a listener did not receive."""

    first_slot: int
    last_slot: int


Message = Run | Decision | Health | Summary | Gap

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Message).decode


def topic(message: Message) -> str:
    return str(message.__struct_config__.tag)


class Sink(Protocol):
    """Takes every message of a run, with its JSON."""

    def send(self, message: Message, encoded: bytes) -> None: ...
