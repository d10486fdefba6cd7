"""The --gnuradio endpoint keeps the bus's rules. tests/test_flowgraphs.py reads its messages."""

import pytest
import zmq

from receiver import InputError, Receiver
from receiver.bus import access
from tests.support import receive

OPTIONS = {"bind": "none", "gnuradio": "tcp://127.0.0.1:*", "fast": True}


def test_it_stays_on_this_machine_unless_told_otherwise():
    with pytest.raises(InputError, match=r"--gnuradio tcp://0.0.0.0:\* would let other machines"):
        receive(gnuradio="tcp://0.0.0.0:*", slots=1)


def test_with_keys_only_their_holders_hear_it(tmp_path):
    access.make_keys(tmp_path)
    with (
        Receiver(keys=tmp_path, wait=True, slots=300, **OPTIONS) as receiver,
        access.client_context(None) as plain,
        access.client_context(tmp_path) as keyed,
        plain.socket(zmq.SUB) as stranger,
        keyed.socket(zmq.SUB) as holder,
    ):
        for socket in (stranger, holder):
            socket.subscribe(b"")
            socket.connect(receiver.run.gnuradio)
        list(receiver)
        holder.rcvtimeo = 5000
        assert len({holder.recv() for _ in range(300)}) == 300
        assert not stranger.poll(50)
