"""What waits for an MQTT broker, in an outage or a burst."""

import threading
from collections import deque

from paho.mqtt.client import Client

_BACKLOG_BYTES = 4_000_000
# As many as paho lets out at once.
_IN_FLIGHT = 20


class Outbox:
    """Everything goes at QoS 1. paho's own queue would keep the oldest, and limit no bytes."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._posted: deque[tuple[str, bytes]] = deque()
        self._announced: dict[str, bytes] = {}
        #: For each that the broker has yet to acknowledge, whether it was posted.
        self._in_flight: deque[bool] = deque()
        self._bytes = self.dropped = 0
        self._connected = False
        self._change = threading.Condition()
        client.on_publish = self._acknowledged
        threading.Thread(target=self._send, daemon=True).start()

    def set_connected(self, connected: bool) -> None:
        with self._change:
            self._connected = connected
            self._change.notify_all()

    def announce(self, payloads: dict[str, bytes]) -> None:
        """Retained by the broker, by topic. They go first, and only the latest of each."""
        with self._change:
            self._announced |= payloads
            self._change.notify_all()

    def post(self, topic: str, payload: bytes, may_wait: bool) -> None:
        """The oldest make room for it."""
        with self._change:
            if not (self._connected or may_wait):
                self.dropped += 1
                return
            while self._posted and self._bytes + len(payload) > _BACKLOG_BYTES:
                self._bytes -= len(self._posted.popleft()[1])
                self.dropped += 1
            self._posted.append((topic, payload))
            self._bytes += len(payload)
            self._change.notify_all()

    def _can_send(self) -> bool:
        waiting = bool(self._announced or self._posted)
        return waiting and self._connected and len(self._in_flight) < _IN_FLIGHT

    def _send(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(self._can_send)
                if retain := bool(self._announced):
                    payload = self._announced.pop(topic := next(iter(self._announced)))
                else:
                    topic, payload = self._posted.popleft()
                    self._bytes -= len(payload)
                self._in_flight.append(not retain)
            # Outside the lock, since paho calls back while it holds one of its own.
            self._client.publish(topic, payload, qos=1, retain=retain)

    def _acknowledged(self, *_: object) -> None:
        with self._change:
            self._in_flight.popleft()
            self._change.notify_all()

    def flush(self, patience_s: float) -> bool:
        """Waits while the broker goes on acknowledging. Returns whether it has everything."""
        with self._change:
            while self._connected and (self._announced or self._posted or self._in_flight):
                if not self._change.wait(patience_s):
                    return False
            return self._connected

    def give_up(self) -> None:
        with self._change:
            self._connected = False
            self.dropped += len(self._posted) + sum(self._in_flight)
