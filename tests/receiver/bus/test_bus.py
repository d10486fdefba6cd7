import json
from contextlib import closing

import pytest
import zmq

from receiver import Receiver, RunError
from receiver.bus.messages import Decision, Gap, Summary
from receiver.bus.subscriber import Subscriber
from tests.support import free_endpoint


def test_a_late_plain_subscriber_gets_every_kind_under_its_topic():
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        with Receiver(bind="tcp://127.0.0.1:*", slots=130) as receiver:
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
    assert set(kinds) == {"run", "decision", "health", "summary"}


def test_a_listener_accounts_for_every_slot_by_a_decision_or_a_gap():
    with Receiver(bind="tcp://127.0.0.1:*", slots=60) as receiver:
        for decision in receiver:
            if decision.slot == 9:
                subscriber = Subscriber(receiver.run.endpoint)
    with closing(subscriber):
        gap, *rest = (
            m
            for m, _ in subscriber.messages(lambda: False)
            if isinstance(m, Gap | Decision | Summary)
        )
    assert gap.first_slot == 0
    assert gap.last_slot >= 9
    assert [d.slot for d in rest[:-1]] == list(range(gap.last_slot + 1, 60))


def test_a_stuck_subscriber_holds_neither_the_run_nor_the_port():
    endpoint = free_endpoint()
    with zmq.Context() as context, context.socket(zmq.SUB) as stuck:
        stuck.rcvhwm = stuck.rcvbuf = 1024
        stuck.subscribe(b"")
        stuck.connect(endpoint)
        for slots in (15000, 1):
            assert (
                sum(
                    1
                    for _ in Receiver(
                        bind=endpoint, slots=slots, fast=True, noiseless=True, policy="k-arm"
                    )
                )
                == slots
            )


def test_a_foreign_publisher_is_a_clear_error():
    with zmq.Context() as context, context.socket(zmq.XPUB) as foreign:
        port = foreign.bind_to_random_port("tcp://127.0.0.1")
        with closing(Subscriber(f"tcp://127.0.0.1:{port}")) as subscriber:
            foreign.recv()
            foreign.send(b"\x00\xff")
            with pytest.raises(RunError, match="cannot read"):
                next(subscriber.messages(lambda: False))
