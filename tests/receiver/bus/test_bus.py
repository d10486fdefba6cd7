import json
import socket
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from receiver import (
    Decision,
    Gap,
    InputError,
    Receiver,
    Run,
    RunError,
    Settings,
    Subscriber,
    Summary,
)
from receiver.bus import access, publisher, recall
from receiver.bus.history import History
from receiver.bus.messages import Health, encode
from tests.support import ROOT, free_endpoint, noise, receive

ANY_PORT = "tcp://127.0.0.1:*"
QUICK = {"fast": True, "noiseless": True, "policy": "k-arm", "seed": 1}


class Collector(list):
    def send(self, message, encoded):
        if not isinstance(message, Run) or not self:
            self.append(message)


@contextmanager
def listening(endpoint, keys=None, held_until=None):
    """The future messages of a subscriber in another thread."""

    def listen():
        if held_until:
            held_until.wait(60)
        return list(subscriber)

    with Subscriber(endpoint, keys) as subscriber, ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(listen)
        finally:
            subscriber.stop()


def covered_slots(messages):
    slots = []
    for message in messages:
        if isinstance(message, Gap):
            slots += range(message.first_slot, message.last_slot + 1)
        elif isinstance(message, Decision):
            slots.append(message.slot)
    return slots


def test_a_late_plain_subscriber_gets_every_kind_under_its_topic():
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        with Receiver(bind=ANY_PORT, slots=130) as receiver:
            for decision in receiver:
                if decision.slot == 5:
                    socket.rcvtimeo = 20000
                    socket.subscribe(b"")
                    socket.connect(receiver.run.endpoint)
        kinds = []
        while "summary" not in kinds:
            topic, body = socket.recv_multipart()
            kinds.append(json.loads(body)["type"])
            assert topic.decode() == kinds[-1]
    assert set(kinds) == {"run", "decision", "event", "occupancy", "health", "summary"}


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_a_late_subscriber_gets_just_what_was_sent(tmp_path, transport):
    sent, endpoint = Collector(), ANY_PORT if transport == "tcp" else f"ipc://{tmp_path}/bus"
    with Receiver(bind=endpoint, slots=140, sinks=[sent], noiseless=True) as receiver:
        next(decision for decision in receiver if decision.slot == 110)
        with listening(receiver.run.endpoint) as heard:
            list(receiver)
            messages = heard.result(60)
    assert any(isinstance(message, Health) for message in sent)
    assert messages[0].run == sent[0].run
    assert messages[1:] == sent[1:]


def test_a_subscriber_that_falls_behind_recovers_even_the_end_of_the_run(monkeypatch):
    monkeypatch.setattr(publisher, "_queue_messages", lambda channels: 10)
    sent, endpoint, go = Collector(), free_endpoint(), threading.Event()
    with listening(endpoint, held_until=go) as heard:
        for decision in Receiver(bind=endpoint, slots=9000, sinks=[sent], wait=True, **QUICK):
            if decision.slot == 8999:
                go.set()
        assert heard.result(60)[1:] == sent[1:]


@pytest.mark.parametrize("history", [0, 1])
def test_what_has_left_the_history_is_a_gap(history):
    with Receiver(bind=ANY_PORT, slots=3000, history=history, **QUICK) as receiver:
        next(decision for decision in receiver if decision.slot == 2900)
        with listening(receiver.run.endpoint) as heard:
            time.sleep(0.5)
            list(receiver)
            messages = heard.result(60)
    (gap,) = (message for message in messages if isinstance(message, Gap))
    assert covered_slots(messages) == list(range(3000))
    assert gap.first_slot == 0
    assert 1000 < gap.last_slot < 2700 if history else gap.last_slot == 2900


@given(st.lists(st.integers(1, 900), min_size=1), st.integers(0, 4000), st.integers(0, 30))
def test_the_history_is_bounded_and_gives_an_unbroken_stretch(sizes, limit, start):
    history, entries = History(limit), [b"%d" % i + b"x" * size for i, size in enumerate(sizes)]
    for entry in entries:
        history.add(entry)
    kept = history.oldest(0, 10**9).splitlines()
    assert kept == entries[-len(kept) :]
    assert len(kept) == 1 or sum(map(len, kept)) <= limit
    expected = entries[max(start, len(entries) - len(kept)) :]
    assert history.oldest(start, 10**9).splitlines() == expected
    assert history.newest(start, history.end, 10**9).splitlines() == expected


def test_a_replay_of_40_ms_waits_for_a_plain_subscriber(tmp_path, rng):
    noise(rng, 40_960).astype("c8").tofile(path := tmp_path / "a.cf32")
    options = {"source": path, "rate": "1M", "channels": 16, "snapshots": 128}
    with (
        Receiver(bind=ANY_PORT, wait=True, **options) as receiver,
        ThreadPoolExecutor(1) as pool,
        zmq.Context() as context,
        context.socket(zmq.SUB) as socket,
    ):
        pool.submit(list, receiver)
        time.sleep(0.3)
        socket.rcvtimeo = 20000
        socket.subscribe("decision")
        socket.connect(receiver.run.endpoint)
        assert [json.loads(socket.recv_multipart()[1])["slot"] for _ in range(20)] == [*range(20)]


def test_a_run_that_waits_can_be_stopped():
    receiver = Receiver(bind=ANY_PORT, wait=True, **QUICK)
    threading.Timer(0.1, receiver.stop).start()
    assert list(receiver) == []
    assert receiver.summary.ended == "stopped"


@pytest.mark.parametrize("topic", [b"", publisher.READER_TOPIC + b"stuck"])
def test_a_stuck_subscriber_holds_neither_the_run_nor_the_port(topic):
    endpoint = free_endpoint()
    with zmq.Context() as context, context.socket(zmq.SUB) as stuck:
        stuck.rcvhwm = stuck.rcvbuf = 1024
        stuck.subscribe(b"")
        stuck.subscribe(topic)
        stuck.connect(endpoint)
        for _ in Receiver(bind=endpoint, slots=9000, wait=True, **QUICK):
            last_slot_s = time.monotonic()
        assert time.monotonic() - last_slot_s < 3
        assert len(receive(bind=endpoint, slots=1, **QUICK)[0]) == 1


def test_bad_requests_are_dropped_and_a_good_one_is_answered():
    with Receiver(bind=ANY_PORT, **QUICK) as receiver, zmq.Context() as context:
        first = next(iter(receiver))
        good = {"run": receiver.run.run, "sequence": 0}
        bad = [b"", b"\xff", b"[" * 1000, encode(good | {"sequence": -1}), encode({"run": 1})]
        with context.socket(zmq.DEALER) as large, context.socket(zmq.DEALER) as socket:
            large.linger = 0
            large.connect(receiver.run.history)
            large.send(encode(good | {"padding": "x" * 2000}))
            socket.rcvtimeo = 20000
            socket.connect(receiver.run.history)
            for request in (*bad, encode(good)):
                socket.send(request)
            assert socket.recv().splitlines()[0] == encode(first)
            assert not socket.poll(200)
            assert not large.poll(0)


def test_the_manuals_subscriber_gets_every_slot(capsys):
    endpoint = free_endpoint()
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    script = manual.split("## The bus")[1].split("```python\n")[1].split("```")[0]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(receive, bind=endpoint, slots=30, wait=True, **QUICK)
        exec(script.replace("tcp://127.0.0.1:5557", endpoint), {})
    lines = capsys.readouterr().out.splitlines()
    assert [int(line.split()[0]) for line in lines if line[0].isdigit()] == list(range(30))


@contextmanager
def mock_publisher():
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        with Subscriber(f"tcp://127.0.0.1:{port}") as subscriber:
            socket.recv()
            yield socket, subscriber


def test_health_arrives_while_no_slot_is_made_and_comes_back_from_the_history():
    (first, second), receiver = receive(slots=2, channels=1, p00=1, noiseless=True)
    states = [Health(1, first.run, n, 1, 0, 0, 0, 0, f"state {n}") for n in range(3)]
    with closing(publisher.Publisher(Settings(bind=ANY_PORT), 1, lambda: False)) as bus:
        run = replace(receiver.run, history=bus.history_endpoint)
        sent = [run, first, *states, second, receiver.summary]
        for message in sent[:4]:
            bus.send(message, encode(message))
        with listening(bus.endpoint) as heard:
            while not bus.has_audience():
                time.sleep(0.01)
            for message in sent[4:]:
                bus.send(message, encode(message))
            assert heard.result(60)[1:] == sent[1:]


def test_a_foreign_publisher_is_a_clear_error():
    with mock_publisher() as (foreign, subscriber):
        foreign.send(b"\x00\xff")
        with pytest.raises(RunError, match="cannot read"):
            next(iter(subscriber))


@pytest.mark.parametrize("history", [None, "silent"])
def test_a_receiver_of_the_first_release_or_without_an_answer_gives_gaps(monkeypatch, history):
    monkeypatch.setattr(recall, "_PATIENCE_POLLS", 2)
    log = ROOT / "tests/receiver/bus/released/version1.jsonl"
    run, *rest = map(json.loads, log.read_text().splitlines())
    heard = [message for message in rest if message.get("slot") not in (0, 1, 9, 23)]
    if history:
        run["history"] = free_endpoint()
        heard = [message | {"sequence": message.get("slot", 24)} for message in heard]
    with mock_publisher() as (socket, subscriber):
        for message in (*heard[:3], run, *heard[3:]):
            socket.send_multipart([message["type"].encode(), encode(message)])
        messages = list(subscriber)
    assert (type(messages[0]), type(messages[-1])) == (Run, Summary)
    gaps = [(gap.first_slot, gap.last_slot) for gap in messages if isinstance(gap, Gap)]
    assert gaps == [(0, 1), (9, 9), (23, 23)]
    assert covered_slots(messages) == list(range(24))


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "192.0.2.1", "[::]", "eth0", "127.0.0.1.example"])
def test_other_addresses_need_keys_or_an_opt_out(host):
    with pytest.raises(InputError, match="--insecure"):
        access.check_reach(f"tcp://{host}:5557", protected=False)
    access.check_reach(f"tcp://{host}:5557", protected=True)


@pytest.mark.parametrize("allowed", [{}, {"insecure": True}, {"keys": "keys"}])
def test_the_receiver_checks_its_address_before_it_binds(monkeypatch, allowed):
    def bind(*_):
        raise RunError("would bind")

    monkeypatch.setattr("receiver.loop.outputs.Publisher", bind)
    with pytest.raises(RunError if allowed else InputError):
        Receiver(bind="tcp://0.0.0.0:5557", **allowed)


@pytest.fixture
def keys(tmp_path):
    access.make_keys(tmp_path / "keys")
    return tmp_path / "keys"


def test_keys_are_private_and_never_overwritten(keys):
    before = {path: path.read_bytes() for path in keys.iterdir()}
    assert {stat.S_IMODE(path.stat().st_mode) for path in before} == {0o600}
    with pytest.raises(InputError, match="already holds keys"):
        access.make_keys(keys)
    assert before == {path: path.read_bytes() for path in keys.iterdir()}
    (keys / "server.key_secret").write_text('public-key = "short"\nsecret-key = "short"')
    with pytest.raises(InputError, match=r"server\.key_secret"):
        Receiver(bind=ANY_PORT, keys=keys)


@pytest.mark.parametrize("client", ["no keys", "the server's public key alone"])
def test_only_the_key_opens_a_keyed_bus_and_its_history(tmp_path, keys, client):
    wrong = None
    if client != "no keys":
        access.make_keys(wrong := tmp_path / "wrong")
        (wrong / "server.key").write_bytes((keys / "server.key").read_bytes())
    with (
        Receiver(bind=ANY_PORT, keys=keys, slots=70, noiseless=True) as receiver,
        access.client_context(wrong) as context,
        context.socket(zmq.SUB) as plain,
        context.socket(zmq.DEALER) as asking,
    ):
        plain.subscribe(b"")
        plain.connect(receiver.run.endpoint)
        asking.connect(receiver.run.history)
        asking.send(encode({"run": receiver.run.run, "sequence": 0}))
        next(decision for decision in receiver if decision.slot == 10)
        with (
            listening(receiver.run.endpoint, keys) as heard,
            listening(receiver.run.endpoint, wrong) as refused,
        ):
            list(receiver)
            assert [m.slot for m in heard.result(60) if isinstance(m, Decision)] == [*range(70)]
            with pytest.raises(RunError, match="--keys"):
                refused.result(20)
        assert (plain.poll(50), asking.poll(0)) == (0, 0)


def test_an_ipc_path_is_taken_only_from_a_dead_program(tmp_path):
    (path := tmp_path / "bus").write_text("mine")
    options = {"bind": f"ipc://{path}", "noiseless": True}
    with pytest.raises(InputError, match="in use"):
        Receiver(**options)
    assert path.read_text() == "mine"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with Receiver(**options), pytest.raises(InputError, match="in use"):
        Receiver(**options)


def test_keys_work_where_the_event_loop_cannot_watch_sockets(keys, monkeypatch):
    """As on Windows, whose default loop has no add_reader."""
    monkeypatch.delattr("asyncio.selector_events.BaseSelectorEventLoop.add_reader")
    with (
        access.server_context(str(keys)) as server,
        access.client_context(keys) as client,
        server.socket(zmq.PULL) as inbox,
        client.socket(zmq.PUSH) as outbox,
    ):
        access.connect(outbox, access.bind(inbox, ANY_PORT, "another port"))
        outbox.send(b"admitted")
        assert inbox.poll(5000)
        assert inbox.recv() == b"admitted"


def test_keys_make_the_dashboard_private(keys):
    with Receiver(bind="none", keys=keys, dashboard=True, dashboard_port=0, noiseless=True) as run:
        assert len(run.run.dashboard.split("/")[3]) > 20
