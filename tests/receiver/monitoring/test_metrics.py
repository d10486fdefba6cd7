import json
import shutil
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from receiver import InputError, Receiver, Settings
from receiver.bus.messages import Health, Occupancy, ReceiverHealth, encode
from receiver.monitoring.relay import open_relays
from tests.monitoring_support import free_port, wait_until
from tests.support import receive, require

fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


class Kept(list):
    def send(self, message, encoded):
        self.append(message)


def test_prometheus_scrapes_what_the_messages_say(stack, launch, tmp_path):
    require(shutil.which("prometheus"), "prometheus")
    options = {"channels": 4, "branches": 4, "center": "100M", "rate": "400k", "slots": 200}
    _, receiver = receive(**options, occupancy_interval="100ms", sinks=[kept := Kept()])
    (relay,) = open_relays(vars(Settings(metrics=0)), stack)
    late = [ReceiverHealth('a"\n', "late", 0.5, 7)]
    health = Health(1, receiver.run.run, 1, 200, 2, 3, 0, 4, "lost", None, late, {"mqtt": 9})
    intervals = [message for message in kept if isinstance(message, Occupancy)]
    assert len(intervals) > 3
    for message in (*kept, health):
        relay.send(message, encode(message))

    job = {"job_name": "mabcss", "static_configs": [{"targets": [relay.address.split("/")[2]]}]}
    config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
    (tmp_path / "config.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    launch(
        f"--config.file={tmp_path}/config.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={address}",
        "--log.level=error",
        program="prometheus",
    )

    def query(name):
        try:
            with fetch(f"http://{address}/api/v1/query?query=mabcss_{name}") as reply:
                return json.load(reply)["data"]["result"]
        except urllib.error.URLError:
            return []

    assert wait_until(lambda: query("receiver_up"))[0]["metric"]["receiver"] == 'a"\n'
    busy_s = {r["metric"]["frequency_hz"]: float(r["value"][1])
              for r in query("channel_busy_seconds_total")}  # fmt: skip
    expected_s = {
        f"{hz:.0f}": sum(interval.busy_s[channel] for interval in intervals)
        for channel, hz in enumerate(receiver.run.frequencies_hz)
    }
    assert min(expected_s.values()) > 0
    assert busy_s == pytest.approx(expected_s)
    names = ("receiver_up", "radio_up", "late_slots_total", "dropped_messages_total")
    assert [query(name)[0]["value"][1] for name in names] == ["0", "0", "4", "9"]
    with fetch(relay.address) as reply:
        subprocess.run(["promtool", "check", "metrics"], input=reply.read(), check=True)


def test_a_run_names_its_metrics_which_are_on_loopback_and_end_with_it():
    with Receiver(bind="none", metrics=0) as receiver, fetch(receiver.run.metrics) as reply:
        assert receiver.run.metrics.startswith("http://127.0.0.1:")
        assert b"mabcss_emissions_total 0" in reply.read()
    with pytest.raises(urllib.error.URLError):
        fetch(receiver.run.metrics)


def test_a_port_in_use_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        Receiver(bind="none", metrics=taken.getsockname()[1])
