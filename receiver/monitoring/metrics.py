"""Serves Prometheus metrics to this machine."""

from collections import Counter
from collections.abc import Iterator, Sequence
from threading import Lock

from prometheus_client import CollectorRegistry, Metric, start_http_server

from receiver.bus.messages import Emission, Health, Message, Occupancy, Run
from receiver.errors import InputError
from receiver.status import Status

_Samples = Sequence[tuple[dict[str, str], float | None]]


def _family(name: str, meaning: str, samples: _Samples | float) -> Metric:
    """A name that ends in _total is a counter's. What is unknown has no sample."""
    kind = "counter" if name.endswith("_total") else "gauge"
    family = Metric(f"mabcss_{name.removesuffix('_total')}", meaning, kind)
    for labels, value in [({}, samples)] if isinstance(samples, int | float) else samples:
        if value is not None:
            family.add_sample(f"mabcss_{name}", labels, value)
    return family


class Metrics:
    """Counters start again with each run."""

    types = ("run", "emission", "occupancy", "health")

    def __init__(self, port: int) -> None:
        self._lock = Lock()
        self._begin([])
        registry = CollectorRegistry()
        registry.register(self)
        try:
            server, _ = start_http_server(port, "127.0.0.1", registry)
        except OSError as error:
            raise InputError(
                f"cannot serve metrics on port {port}: {error.strerror}; give --metrics another"
            ) from None
        self.address = f"http://127.0.0.1:{server.server_port}/metrics"

    def _begin(self, channels: list[dict[str, str]]) -> None:
        self._channels = channels
        self._observed_s, self._busy_s = [0.0] * len(channels), [0.0] * len(channels)
        self._statuses = Counter(dict.fromkeys(Status, 0))
        self._emissions = 0
        self._health: Health | None = None
        self._occupancy: Occupancy | None = None

    def send(self, message: Message, encoded: bytes) -> None:
        with self._lock:
            match message:
                case Run():
                    in_hz = message.axis != "channels"
                    self._begin([
                        {"channel": str(channel), "frequency_hz": f"{hz:.0f}" * in_hz}
                        for channel, hz in enumerate(message.frequencies_hz)
                    ])  # fmt: skip
                case Emission():
                    self._emissions += message.final
                case Health():
                    self._health = message
                case Occupancy() if len(message.busy_s) == len(self._channels):
                    self._occupancy = message
                    self._statuses.update(message.statuses)
                    for channel, observed_s in enumerate(message.observed_s):
                        self._observed_s[channel] += observed_s
                        self._busy_s[channel] += message.busy_s[channel]

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._of_the_band(), *(_of_health(self._health) if self._health else ())]

    def _of_the_band(self) -> Iterator[Metric]:
        def each(values: Sequence[float | None]) -> _Samples:
            return list(zip(self._channels, values, strict=True))

        statuses = [({"status": str(status)}, count) for status, count in self._statuses.items()]
        yield _family("status_slots_total", "Slots of the ended intervals, by status", statuses)
        yield _family("emissions_total", "Emissions that have ended", self._emissions)
        yield _family("channel_observed_seconds_total", "Time observed", each(self._observed_s))
        yield _family("channel_busy_seconds_total", "Time busy", each(self._busy_s))
        if last := self._occupancy:
            yield _family("channel_mean_db", "Mean power in the last interval", each(last.mean_db))
            yield _family("channel_max_db", "Peak power in the last interval", each(last.max_db))
            yield _family("channel_noise_db", "Floor in the last interval", each(last.noise_db))


def _of_health(health: Health) -> Iterator[Metric]:
    yield _family("health_timestamp_seconds", "When the loop last reported", health.time_ns / 1e9)
    yield _family("slots_total", "Slots decided", health.slots)
    yield _family("late_slots_total", "Slots decided late", health.late_slots)
    yield _family("lost_samples_total", "Samples lost", health.lost_samples)
    yield _family("latency_seconds", "Mean of the last second", health.latency_ms / 1e3)
    yield _family("max_latency_seconds", "Worst of the last second", health.max_latency_ms / 1e3)
    if health.device != "none":
        yield _family("radio_up", "Whether the radio streams", int(health.device == "streaming"))
    if health.dropped:
        counts = [({"output": name}, count) for name, count in health.dropped.items()]
        yield _family("dropped_messages_total", "Messages that an output dropped", counts)
    if health.receivers:
        named = [({"receiver": each.name}, each) for each in health.receivers]
        timely = [(name, int(each.state == "ok")) for name, each in named]
        missed = [(name, each.missed_slots) for name, each in named]
        lags = [(name, each.lag_s) for name, each in named]
        yield _family("receiver_up", "Whether a fused receiver's calls count", timely)
        yield _family("receiver_missed_slots_total", "Fused slots without its call", missed)
        yield _family("receiver_lag_seconds", "From its slot's end to its call's arrival", lags)
