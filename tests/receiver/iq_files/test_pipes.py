"""Samples from standard input and from a named pipe."""

import os
import subprocess
import threading

import pytest

from receiver import InputError, Receiver
from tests.receiver.iq_files.support import SMALL
from tests.support import MABCSS, STORED, receive


def test_standard_input(values):
    options = "--source - --format cu8 --rate 1M --channels 16 --snapshots 128 --bind none"
    data = STORED["cu8"](values).tobytes() + bytes(range(100, 141))
    result = subprocess.run(
        [MABCSS, "run", *options.split()], input=data, capture_output=True, timeout=120, check=True
    )
    assert result.stdout.count(b"busy 11\n") == 10
    assert b"last 20 samples of standard input" in result.stderr


def fed_pipe(folder, data, finished):
    os.mkfifo(path := folder / "pipe.cs16")

    def feed():
        with path.open("wb", buffering=0) as pipe:
            for first in range(0, len(data), 1001):
                pipe.write(data[first : first + 1001])
            finished.wait(30)

    threading.Thread(target=feed, daemon=True).start()
    return path


def test_a_silent_pipe_does_not_keep_a_run_from_stopping(tmp_path, values):
    path = fed_pipe(tmp_path, STORED["cs16"](values).tobytes(), finished := threading.Event())
    receiver, busy = Receiver(source=path, rate="1M", bind="none", **SMALL), []
    for decision in receiver:
        busy.append(decision.busy)
        if decision.slot == 8:
            threading.Timer(0.05, receiver.stop).start()
    finished.set()
    assert (busy, receiver.summary.ended) == ([[11]] * 9, "stopped")


def test_a_pipe_shorter_than_a_slot_is_refused(tmp_path):
    (finished := threading.Event()).set()
    with pytest.raises(InputError, match="holds 10 samples"):
        receive(source=fed_pipe(tmp_path, bytes(41), finished), rate="1M", **SMALL)
