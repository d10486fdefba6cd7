"""Publishes emissions, occupancy and health to an MQTT broker."""

import secrets
import ssl
import sys
import threading
from collections.abc import Mapping
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from receiver.bus.messages import TOPICS, Health, Message, Occupancy, Run
from receiver.errors import InputError
from receiver.monitoring import home_assistant
from receiver.monitoring.broker import Broker
from receiver.monitoring.outbox import Outbox
from receiver.notices import notice

_KEEPALIVE_S = 20
_LONGEST_RETRY_S = 10
_FIRST_ANSWER_S, _FAREWELL_S = 3.0, 2.0
_ONLINE, _OFFLINE = b"online", b"offline"


class MqttOutput:
    """Health is of use only now, and is dropped in an outage. The rest waits."""

    types = ("run", "emission", "occupancy", "health", "summary")

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._broker = broker = Broker.of(settings)
        self._discovery = bool(settings.get("home_assistant"))
        self._status = f"{broker.prefix}/status"
        self._run: Run | None = None
        #: A broker that restarts may forget these, so they are sent at each connection.
        self._retained: dict[str, bytes] = {}
        self._answered = threading.Event()
        self._refusal: str | None = None
        self._trouble: str | None = None
        self._started = self._closing = False

        client_id = f"mabcss{secrets.token_hex(8)}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id)
        client.will_set(self._status, _OFFLINE, qos=1, retain=True)
        client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        self._outbox = Outbox(client)
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.on_connect, client.on_connect_fail = self._connected, self._failed
        client.on_disconnect, client.on_message = self._disconnected, self._status_changed
        client.connect_async(broker.host, broker.port, _KEEPALIVE_S)
        client.loop_start()
        self._answered.wait(_FIRST_ANSWER_S)
        if self._refusal:
            raise InputError(f"{self._name} {self._refusal}")
        self._started = True

    @property
    def _name(self) -> str:
        return f"the MQTT broker at {self._broker.host}:{self._broker.port}"

    def _note(self, trouble: str | None, refused: bool = False) -> None:
        """A refusal at the start is bad input. Any other trouble may pass."""
        if refused and not self._started:
            self._refusal = trouble
        elif trouble != self._trouble and not (self._closing or self._refusal):
            notice(f"{self._name} {f'{trouble}; trying again' if trouble else 'is back'}")
        self._trouble = trouble
        self._answered.set()

    def _connected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            refusal = f"refused the connection ({reason}); check the user and the password"
            self._note(refusal, refused=reason.getName() != "Server unavailable")
            return
        client.subscribe(self._status)
        self._outbox.announce(self._retained | {self._status: _ONLINE})
        self._outbox.set_connected(True)
        self._note(None)

    def _failed(self, *_: Any) -> None:
        # paho calls this while it handles the exception.
        error = sys.exception()
        if isinstance(error, ssl.SSLCertVerificationError):
            self._note(f"is not trusted ({error.verify_message}); check --mqtt-ca", refused=True)
        else:
            self._note(f"cannot be reached ({getattr(error, 'strerror', None) or error})")

    def _disconnected(self, *_: Any) -> None:
        self._outbox.set_connected(False)
        self._note(self._trouble or "closed the connection")

    def _status_changed(self, _: Client, __: Any, message: MQTTMessage) -> None:
        # After a power cut, the last run's will may come when this one is already connected.
        if message.payload == _OFFLINE and not (message.retain or self._closing):
            self._outbox.announce({self._status: _ONLINE})

    @property
    def dropped(self) -> int:
        return self._outbox.dropped

    def _retain(self, payloads: dict[str, bytes]) -> None:
        self._retained = self._retained | payloads
        self._outbox.announce(payloads)

    def send(self, message: Message, encoded: bytes) -> None:
        prefix = self._broker.prefix
        topic = f"{prefix}/{TOPICS[type(message)]}"
        if isinstance(message, Run):
            self._run, self._retained = message, {}
            entities = home_assistant.discovery(prefix, message) if self._discovery else {}
            self._retain({topic: encoded} | entities)
            return
        self._outbox.post(topic, encoded, may_wait=not isinstance(message, Health))
        if self._discovery and self._run and isinstance(message, Occupancy):
            self._retain(home_assistant.shares(prefix, self._run, message))

    def close(self) -> None:
        self._closing = True
        self._outbox.flush(_FAREWELL_S)
        self._outbox.announce({self._status: _OFFLINE})
        # Without a goodbye, the broker publishes the will.
        if self._outbox.flush(_FAREWELL_S / 4):
            self._client.disconnect()
            self._client.loop_stop()
        self._outbox.give_up()
