"""zmq: sources, against sinks that follow GNU Radio's wire format."""

import contextlib
import struct
import threading
import time

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from receiver import InputError, RunError, Settings
from receiver.frontends.gnuradio import source as source_module
from receiver.frontends.gnuradio.framing import Framing
from receiver.frontends.gnuradio.source import FlowgraphSource
from tests.support import free_endpoint, noise, receive


def ramp(first, count):
    return (np.arange(first, first + count) + 1j).astype(np.complex64)


def tagged(first, count, *tags):
    body = b"".join(
        struct.pack("<Q", item) + struct.pack(">BH", 2, len(key)) + key + value + b"\x01"
        for item, key, value in tags
    )
    return struct.pack("<HBQQ", 0x5FF0, 1, first, len(tags)) + body + ramp(first, count).tobytes()


def stamp(item, seconds, fraction):
    return item, b"rx_time", struct.pack(">BIBQBd", 12, 2, 11, seconds, 4, fraction)


def spans(*messages, center_hz=None):
    framing = Framing("zmq:test", 1e6, center_hz)
    pieces = [piece for message in messages for piece in framing.pieces(message)]
    return [(piece.position, len(piece.samples)) for piece in pieces if len(piece.samples)]


@contextlib.contextmanager
def sink(kind, messages):
    """Sends the messages to the first reader, and hangs up."""

    def serve():
        with socket:
            if kind == zmq.XPUB:
                socket.recv()
            for message in messages:
                if kind == zmq.REP:
                    socket.recv()
                socket.send_multipart([b"key", message] if kind == zmq.XPUB else [message])

    with zmq.Context() as context:
        socket = context.socket(kind)
        socket.linger = socket.rcvtimeo = socket.sndtimeo = 20_000
        socket.bind(endpoint := free_endpoint())
        thread = threading.Thread(target=serve)
        thread.start()
        yield f"zmq:{endpoint}"
        thread.join()


def opened(address):
    deadline_s = time.monotonic() + 20
    settings = Settings(source=address, rate=1e6)
    return contextlib.closing(FlowgraphSource(settings, lambda: time.monotonic() > deadline_s))


@pytest.mark.parametrize("kind", [zmq.XPUB, zmq.PUSH, zmq.REP])
@pytest.mark.parametrize("tags", [False, True])
def test_every_sample_arrives_until_the_sink_hangs_up(kind, tags, rng):
    edges = np.unique([0, *rng.integers(0, 50_000, 40), 50_000])
    parts = zip(edges[:-1], np.diff(edges), strict=True)
    messages = [tagged(*part) if tags else ramp(*part).tobytes() for part in parts]
    out = np.empty((8, 7000), np.complex64)
    with sink(kind, messages) as address, opened(address) as source:
        readings = [source.read(row) for row in out]
    assert [(r.filled, r.lost) for r in readings] == [(7000, 0)] * 7 + [(1000, 0)]
    np.testing.assert_array_equal(out.ravel()[:50_000], ramp(0, 50_000))


def test_a_dropped_message_makes_its_slot_unknown(rng):
    iq = noise(rng, 20, 2048).astype(np.complex64)
    messages = [tagged(2048 * i, 0) + iq[i].tobytes() for i in range(20) if i != 9]
    with sink(zmq.XPUB, messages) as address:
        decisions, receiver = receive(source=address, rate="1M", channels=16, snapshots=128)
    assert (receiver.summary.lost_samples, receiver.summary.ended) == (2048, "end-of-source")
    assert [(d.slot, d.idle) for d in decisions if d.status == "lost-samples"] == [(8, [])]


def test_times_count_from_the_first_sample_and_not_from_the_wait_for_it(rng):
    sent_ns = []

    def late():
        time.sleep(0.3)
        sent_ns.append(time.time_ns())
        yield noise(rng, 4096).astype(np.complex64).tobytes()

    with sink(zmq.XPUB, late()) as address:
        decisions, _ = receive(source=address, rate="1M", channels=16, snapshots=128)
    assert decisions[0].time_ns >= sent_ns[0] - 2048 * 1000


@pytest.mark.parametrize("tags", [False, True])
def test_a_reader_that_falls_behind_a_pub_sink_says_so_and_resumes_fresh(tags, monkeypatch):
    monkeypatch.setattr(source_module, "_STALE_S", 0.1)
    done, sent = threading.Event(), [0]

    def stream():
        while not done.wait(0.001):
            sent[0] += 1000
            yield tagged(sent[0], 1000) if tags else ramp(sent[0], 1000).tobytes()

    before, after = np.empty((2, 1500), np.complex64)
    with sink(zmq.XPUB, stream()) as address, opened(address) as source:
        try:
            source.read(before)
            time.sleep(0.3)
            newest = sent[0]
            lost = source.read(after).lost
        finally:
            done.set()
    assert after[0].real >= newest
    assert lost == (after[-1] - before[-1]).real - 1500 if tags else lost >= 300_000


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 50)), min_size=1, max_size=8))
def test_offsets_place_every_message(steps):
    expected, position = [], -steps[0][0]
    for gap, count in steps:
        expected.append((position + gap, count))
        position += gap + count
    assert spans(*(tagged(777 + first, count) for first, count in expected)) == expected


def test_a_radios_overflow_shows_in_its_time_tags():
    first, steady = tagged(0, 100, stamp(0, 7, 0.9999)), tagged(100, 100, stamp(150, 8, 0.00005))
    late = tagged(200, 100, stamp(240, 8, 0.00514))
    assert spans(first, steady, late) == [(0, 100), (100, 50), (150, 50), (200, 40), (5240, 60)]
    # Having missed the first stamp, we know of the break but not its length.
    assert spans(late) == [(0, 40), (41, 60)]


def test_a_retune_ends_the_run():
    def at(item, hz):
        return tagged(item, 10, (item, b"rx_freq", struct.pack(">Bd", 4, hz)))

    assert spans(at(0, 433e6), at(10, 433e6 + 30)) == [(0, 10), (10, 10)]
    with pytest.raises(RunError, match="rx_freq 434000000, not 433000000"):
        spans(at(0, 433e6), at(10, 434e6))
    with pytest.raises(RunError, match="--center"):
        spans(at(0, 433e6), center_hz=868e6)


def test_other_item_types_are_refused(rng):
    shorts = (300 * rng.normal(size=4096)).astype(np.int16).tobytes()
    vectors = [tagged(0, 40), tagged(10, 40)]
    for messages in ([shorts], [b"12345"], vectors, [tagged(0, 4), ramp(0, 4).tobytes()]):
        with pytest.raises(RunError, match="type complex and vector length 1"):
            spans(*messages)


@given(st.binary(max_size=80))
def test_a_damaged_tag_is_an_error_and_no_crash(tail):
    with contextlib.suppress(RunError):
        message = struct.pack("<HBQQ", 0x5FF0, 1, 0, 1) + tail
        assert sum(count for _, count in spans(message)) <= len(tail) // 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": "zmq:5555"}, "sink's address"),
        ({"source": "zmq:tcp://*:5555"}, "sink's address"),
        ({"rate": None}, "add --rate"),
        ({"format": "cs16"}, "drop --format"),
    ],
)
def test_bad_options_are_refused_without_a_sink(options, cause):
    with pytest.raises(InputError, match=cause):
        receive(**{"source": f"zmq:{free_endpoint()}", "rate": "1M"} | options)


def test_waiting_for_a_sink_can_be_stopped():
    deadline_s = time.monotonic() + 0.1
    settings = Settings(source=f"zmq:{free_endpoint()}", rate=1e6)
    source = FlowgraphSource(settings, lambda: time.monotonic() > deadline_s)
    with contextlib.closing(source):
        assert source.read(np.empty(10, np.complex64)).filled == 0
