import json
import re
import signal
import subprocess
from contextlib import closing

import jinja2
import numpy as np
import pytest

from receiver import InputError, Settings
from receiver.monitoring.broker import Broker
from receiver.monitoring.outbox import Outbox
from tests.monitoring_support import Mosquitto, Observer, free_port, wait_until
from tests.support import mabcss, noise, read_log, receive, tone

PASSWORD = "c0rrect hörse"


@pytest.fixture
def broker(tmp_path, stack):
    return stack.enter_context(closing(Mosquitto(tmp_path)))


@pytest.fixture
def observer(broker, stack):
    return stack.enter_context(closing(Observer(broker.port)))


def test_an_outage_makes_no_slot_late_and_all_that_is_dropped_is_counted(
    broker, observer, launch, tmp_path
):
    log = tmp_path / "run.jsonl"
    # Slots so long that a loaded machine makes none late, but waiting for a broker would.
    run = launch("run", "--bind", "none", "--mqtt", broker.url, "--log", log,
                 "--slot-time", "400ms", "--occupancy-interval", "400ms")  # fmt: skip
    wait_until(lambda: observer.on("health"))
    broker.stop()
    wait_until(lambda: re.search(r'"dropped":\{"mqtt":[1-9]', log.read_text()))
    before = len(observer.on("health"))
    broker.start()
    wait_until(lambda: len(observer.on("health")) > before)
    run.terminate()
    errors = run.communicate()[1]
    wait_until(lambda: observer.on("summary") and observer.on("status")[-1] == b"offline")
    assert run.returncode == 0
    assert read_log(log, "summary")[0]["late_slots"] == read_log(log, "health")[0]["late_slots"]
    assert "trying again" in errors
    assert "is back" in errors
    missed = len(read_log(log, "health")) - len(set(observer.on("health")))
    assert f"the output mqtt dropped {missed} messages" in errors
    assert list(map(json.loads, dict.fromkeys(observer.on("occupancy")))) == read_log(
        log, "occupancy"
    )


def test_a_frozen_broker_holds_up_neither_the_loop_nor_its_end(broker, caplog):
    broker.process.send_signal(signal.SIGSTOP)
    decisions, _ = receive(mqtt=broker.url, slots=50, occupancy_interval="100ms")
    assert len(decisions) == 50
    assert int(re.search(r"mqtt dropped (\d+)", caplog.text)[1]) >= 6


def test_a_killed_run_goes_offline_by_its_will_and_anothers_will_is_undone(
    broker, observer, launch
):
    run = launch("run", "--bind", "none", "--mqtt", broker.url)
    wait_until(lambda: observer.on("health"))
    observer.client.publish("site/status", "offline", retain=True)
    wait_until(lambda: len(observer.on("status")) == 3)
    run.kill()
    wait_until(lambda: len(observer.on("status")) == 4)
    assert observer.on("status") == [b"online", b"offline"] * 2


def test_home_assistants_templates_read_the_states(broker, observer, tmp_path, rng):
    iq = 0.01 * noise(rng, 16 * 128 * 40)
    iq[16 * 128 * 10 : 16 * 128 * 20] += 0.1 * tone(16 * 128 * 10, 3 / 16)
    iq.astype(np.complex64).tofile(path := tmp_path / "burst.cf32")
    options = {"rate": "1.6M", "center": "433M", "channels": 16, "snapshots": 128}
    receive(source=path, mqtt=broker.url, home_assistant=True, **options)
    wait_until(lambda: b"offline" in observer.on("status"))
    health = {
        "device": "none",
        "late_slots": 2,
        "lost_samples": 0,
        "receivers": [{"state": "late"}],
    }
    latest, states = dict(observer.received) | {"site/health": json.dumps(health)}, {}
    with closing(Observer(broker.port, "newcomer")) as newcomer:
        wait_until(lambda: len(newcomer.received) == 22 + 3)
    for topic, payload in newcomer.received:
        # As Home Assistant matches a discovery topic.
        if re.fullmatch(r"homeassistant/\w+/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config", topic):
            config = json.loads(payload)
            template = jinja2.Template(config["value_template"])
            states[config["name"]] = template.render(
                value_json=json.loads(latest[config["state_topic"]])
            )
            assert latest[config["availability_topic"]] == b"offline"
    assert len(states) == 22
    assert float(states["Occupancy of 433.3 MHz"]) == pytest.approx(25, abs=5.1)
    assert float(states["Occupancy of 432.6 MHz"]) == 0
    assert float(states["Last emission"]) == pytest.approx(433.3e6, abs=5e3)
    assert (states["Problem"], states["Late slots"]) == ("ON", "2")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker that wants TLS, a certificate and a password; and the options that it admits."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    key, certificate, users = folder / "key.pem", folder / "ca.pem", folder / "users"
    for command in (
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
         "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
         "-keyout", key, "-out", certificate],
        ["mosquitto_passwd", "-c", "-b", users, "me", PASSWORD],
    ):  # fmt: skip
        subprocess.run(command, check=True, capture_output=True)
    (folder / "both.pem").write_text(certificate.read_text() + key.read_text())
    # As Notepad saves it.
    (folder / "password").write_text(PASSWORD + "\r\n", encoding="utf-8-sig")
    lines = (f"listener {port} 127.0.0.1", f"cafile {certificate}", f"certfile {certificate}",
             f"keyfile {key}", "require_certificate true", f"password_file {users}")  # fmt: skip
    options = {
        "mqtt": f"mqtts://me@127.0.0.1:{port}/site",
        "mqtt_ca": certificate,
        "mqtt_cert": folder / "both.pem",
        "mqtt_password_file": folder / "password",
    }
    with closing(Mosquitto(folder, *lines)) as broker:
        yield broker, options


@pytest.mark.parametrize("in_a_file", [True, False])
def test_tls_and_a_password_that_shows_nowhere(guarded, tmp_path, monkeypatch, capfd, in_a_file):
    broker, options = guarded
    if not in_a_file:
        monkeypatch.setenv("MABCSS_MQTT_PASSWORD", PASSWORD)
        options = options | {"mqtt_password_file": None}
    with closing(Observer(broker.port, f"observer{in_a_file}")) as observer:
        _, receiver = receive(slots=3, log=tmp_path / "run.jsonl", **options)
        wait_until(lambda: observer.on("summary"))
    shown = [(tmp_path / "run.jsonl").read_text(), receiver.settings.to_toml(), *capfd.readouterr()]
    assert "c0rrect" not in str([shown, observer.received, Broker.of(vars(receiver.settings))])


@pytest.mark.parametrize(
    ("change", "words"),
    [({"mqtt_password_file": None}, "check the user and"), ({"mqtt_ca": None}, "is not trusted")],
)
def test_a_refusal_at_the_start_is_bad_input(guarded, change, words):
    with pytest.raises(InputError, match=words):
        receive(slots=1, **guarded[1] | change)


@pytest.mark.parametrize(
    "line",
    [
        'mqtt = "mqtt://me:c0rrect@127.0.0.1:1"',
        'mqtt = "me:c0rrect@127.0.0.1:1"',
        'mqtt = "mqtt://me:c0rrect/x://y@127.0.0.1:1"',
        "mqtt = mqtt://me:c0rrect@127.0.0.1:1",
        "mqtt-password = c0rrect",
        'mqtt-password = "c0rrect"',
    ],
)
def test_a_password_in_the_wrong_place_is_refused_and_not_repeated(tmp_path, line):
    (config := tmp_path / "site.toml").write_text(line)
    result = mabcss("run", "--config", config, "--print-config")
    assert result.returncode == 2
    assert "c0rrect" not in result.stdout + result.stderr


def test_a_password_leaves_this_machine_only_encrypted(monkeypatch):
    monkeypatch.setenv("MABCSS_MQTT_PASSWORD", PASSWORD)
    with pytest.raises(InputError, match="unencrypted"):
        Broker.of({"mqtt": "mqtt://me@broker.invalid"})
    assert Broker.of({"mqtt": "mqtt://me@broker.invalid", "insecure": True}).port == 1883
    assert Broker.of({"mqtt": "mqtts://me@broker.invalid"}).port == 8883
    assert Broker.of({"mqtt": "mqtt://me@localhost"}).password == PASSWORD
    assert Broker.of({"mqtt": "mqtt://broker.invalid"}).password is None


@pytest.mark.parametrize(
    "options",
    [
        {"mqtt": "localhost"},
        {"mqtt": "mqtt://localhost:70000"},
        {"mqtt": "mqtt://localhost/a/#"},
        {"mqtt": "mqtt://localhost", "mqtt_ca": "ca.pem"},
        {"home_assistant": True},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match="--mqtt"):
        Settings(**options)


def test_a_long_outage_keeps_the_newest_megabytes(broker, observer):
    outbox = Outbox(observer.client)
    for number in range(50):
        outbox.post("site/big", b"%100000d" % number, may_wait=True)
    outbox.set_connected(True)
    assert outbox.flush(60)
    wait_until(lambda: len(observer.on("big")) == 40)
    assert (outbox.dropped, list(map(int, observer.on("big")))) == (10, list(range(10, 50)))


@pytest.mark.parametrize("command", ["listen", "fuse"])
def test_a_broker_given_as_an_endpoint_is_not_repeated(command):
    refused = mabcss(command, "mqtt://me:hunter2@127.0.0.1:1")
    assert "must be an address" in refused.stderr
    assert "hunter2" not in refused.stderr
