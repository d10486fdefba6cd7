"""Measures latency to a subscriber, start-up, and memory over a long run."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import zmq

from tests.support import MABCSS, ROOT, free_endpoint, mabcss

NOISELESS = ["--noiseless", "--policy", "paper", "--channels", "20", "--branches", "4"]
SLEEP_AND_SEND = """
import json, sys, time, zmq
socket = zmq.Context().socket(zmq.XPUB)
socket.bind(sys.argv[1])
socket.recv()
started_s, started_ns = time.monotonic(), time.time_ns()
for slot in range(int(sys.argv[2])):
    time.sleep(max(0, started_s + (slot + 1) / 1000 - time.monotonic()))
    message = {"time_ns": started_ns + slot * 1_000_000, "duration_s": 0.001}
    socket.send_multipart([b"decision", json.dumps(message).encode()])
"""
FIRST_CACHED_CALL = """
import numba
@numba.njit(cache=True)
def one_more(x):
    return x + 1
print("slot", one_more(1), flush=True)
"""


@contextmanager
def running(*command, **options):
    with subprocess.Popen(
        list(map(str, command)), **{"stdout": subprocess.DEVNULL} | options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def latencies_ms(slots=30_000):
    """p50, p99 and p99.9 from a slot's end to a subscriber: ours, then a bare loop's."""
    results = []
    for ours in (True, False):
        endpoint, delays = free_endpoint(), []
        paced = ["--slot-time", "1ms", "--slots", slots, "--wait", "-q", "--bind", endpoint]
        command = (
            [MABCSS, "run", "--noiseless", *paced]
            if ours
            else [sys.executable, "-c", SLEEP_AND_SEND, endpoint, slots]
        )
        with running(*command), zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.rcvtimeo = 120_000
            socket.subscribe("decision")
            socket.connect(endpoint)
            for _ in range(slots):
                body = socket.recv_multipart()[1]
                now_ns, message = time.time_ns(), json.loads(body)
                delays.append((now_ns - message["time_ns"]) / 1e6 - 1e3 * message["duration_s"])
        results.append(np.percentile(delays, [50, 99, 99.9]))
    return results


def _seconds_to_first_slot(*command):
    started_s = time.perf_counter()
    with running(*command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.lstrip().lower().startswith("slot"))
        return time.perf_counter() - started_s


def warm_start_s(repeats=9):
    """Median seconds to the first decision, and to a first cached call of numba."""
    # As pip does when it installs.
    for package in ("receiver", "policy", "channel_emulator"):
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "bare.py")
        script.write_text(FIRST_CACHED_CALL)
        commands = ([MABCSS, "run", "--bind", "tcp://127.0.0.1:*"], [sys.executable, script])
        times = [[_seconds_to_first_slot(*each) for each in commands] for _ in range(1 + repeats)]
    return np.median(times[1:], axis=0)


def cold_start_s(*options):
    """The same for a run that finds no kernel compiled."""
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        return _seconds_to_first_slot(MABCSS, "run", "--bind", "tcp://127.0.0.1:*", *options)


def resident_mb(slots=10_000_000):
    """Memory after a tenth of an unpaced run with the bus on, and its peak."""
    command = [
        MABCSS,
        "run",
        *NOISELESS,
        "--fast",
        "-q",
        "--slots",
        slots,
        "--bind",
        "tcp://127.0.0.1:*",
    ]
    # A run that has to compile keeps the compiler's memory too.
    mabcss("run", *NOISELESS, "--slots", 1, "--bind", "none", check=True)
    sizes = []
    with running(*command) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            sizes += [int(line.split()[1]) / 1024 for line in status if line.startswith("VmRSS")]
            time.sleep(0.5)
    assert process.returncode == 0
    return sizes[len(sizes) // 10], max(sizes)


def radio_summary(seconds=600):
    """The summary that a listener logs of the virtual radio at 56 MS/s, mixed into 8 branches."""
    slots, endpoint = round(seconds * 56e6 / (64 * 1024)), free_endpoint()
    radio = ["--source", "soapy:driver=virtual", "--rate", "56M", "--branches", 8, "--slots", slots]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        with (
            running(MABCSS, "listen", endpoint, "-q", "--log", log) as listener,
            running(MABCSS, "run", *radio, "-q", "--wait", "--bind", endpoint) as receiver,
        ):
            assert (receiver.wait(), listener.wait()) == (0, 0)
        with log.open() as lines:
            logged = 0
            for line in lines:
                logged += line.startswith('{"type":"decision"')
        assert logged == slots
        return json.loads(line)
