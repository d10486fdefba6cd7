"""Debian's MQTT broker on loopback, and a subscriber to it."""

import getpass
import os
import shutil
import socket
import subprocess
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support import free_endpoint, require

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")


def free_port():
    return int(free_endpoint().rpartition(":")[2])


def wait_until(condition, patience_s=60):
    deadline_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    """`lines` may add listeners. It remembers its subscribers when it is stopped and started."""

    def __init__(self, folder, *lines):
        require(MOSQUITTO, "mosquitto")
        self.port, self._config = free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}/site"
        usual = [
            f"user {getpass.getuser()}", "per_listener_settings true", "log_dest none",
            "persistence true", f"persistence_location {folder}/", "max_queued_messages 0",
            f"listener {self.port} 127.0.0.1", "allow_anonymous true",
        ]  # fmt: skip
        self._config.write_text("\n".join([*usual, *lines, ""]))
        self.start()

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self._config])
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def close(self):
        self.process.kill()
        self.process.wait()


class Observer:
    def __init__(self, port, name="observer"):
        self.received, subscribed = [], []
        self.client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        self.client.on_message = lambda _, __, m: self.received.append((m.topic, m.payload))
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        wait_until(lambda: subscribed)

    def on(self, topic):
        return [payload for name, payload in self.received if name == f"site/{topic}"]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
