"""A listener whose receiver goes away before it has the summary."""

import signal
import threading
import time
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from receiver import Decision, Gap, Receiver, Summary
from receiver.bus.messages import encode
from tests.receiver.bus.test_bus import covered_slots, mock_publisher
from tests.receiver.bus.test_log import messages_in, start
from tests.support import free_endpoint, receive

QUICK = {"noiseless": True, "policy": "k-arm"}


def test_a_listener_suspended_while_the_run_ends_logs_a_gap_and_ends(tmp_path):
    endpoint, log = free_endpoint(), tmp_path / "a.jsonl"
    world = {"channels": 1024, "slots": 2000, **QUICK}
    with ExitStack() as processes:
        listener = start(processes, "listen", endpoint, "--log", log, "-q")
        for decision in Receiver(bind=endpoint, wait=True, fast=True, **world):
            if decision.slot == 5:
                while len(messages_in(log)) < 3:
                    time.sleep(0.02)
                listener.send_signal(signal.SIGSTOP)
        listener.send_signal(signal.SIGCONT)
        assert listener.wait(60) == 0
    messages = messages_in(log)
    assert covered_slots(messages) == list(range(2000))
    assert (type(messages[-1]), messages[-1].open_ended) == (Gap, True)


def publish(socket, *messages):
    for message in messages:
        socket.send_multipart([type(message).__name__.lower().encode(), encode(message)])


@pytest.fixture(scope="module")
def sent():
    decisions, receiver = receive(slots=5, channels=1, p00=1, **QUICK)
    return receiver.run, *(replace(each, sequence=each.slot) for each in decisions)


def test_a_receiver_that_dies_under_a_listener_that_keeps_up_is_waited_for(sent, monkeypatch):
    # However busy this machine is.
    monkeypatch.setattr("receiver.bus.lag._BEHIND_S", 30)
    with mock_publisher() as (socket, subscriber):
        publish(socket, *sent[:3])
        socket.close()
        threading.Timer(2, subscriber.stop).start()
        started_s = time.monotonic()
        assert list(subscriber)[1:] == list(sent[1:3])
        assert time.monotonic() - started_s > 1.9


def test_the_unheard_end_of_an_endless_run_is_a_gap_before_the_next_run(sent):
    run, first, second, *_ = sent
    summary = receive(slots=1, **QUICK)[1].summary
    with mock_publisher() as (socket, subscriber):
        publish(socket, replace(run, slots=None), first, second, summary)
        time.sleep(0.5)
        heard = list(subscriber)
    assert list(map(type, heard[1:])) == [Decision, Decision, Gap, Gap, Summary]
    assert heard[3] == Gap(1, run.run, 2, 2, open_ended=True)
