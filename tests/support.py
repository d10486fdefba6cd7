"""Helpers that tests and benchmarks share."""

import csv
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from receiver import Receiver

ROOT = Path(__file__).parents[1]
RECORDINGS = Path(os.environ.get("MABCSS_DATA", ROOT.parent / "shared" / "data")) / "iq"
MABCSS = str(Path(sys.executable).with_name("mabcss"))
# Each recording with a list of bursts, and the options that it does not state itself.
BURSTY_RECORDINGS = {
    "f007th.cu8": {"rate": "250k"},
    "V16-beacon-NB-IoT-uplink.sigmf-data": {},
}
# How each raw format stores values between -1 and 1.
STORED = {
    "cu8": lambda values: (values * 128 + 127.5).round().astype("u1"),
    "cs8": lambda values: (values * 128).round().astype("i1"),
    "cs16": lambda values: (values * 32768).round().astype("<i2"),
    "cf32": lambda values: values.astype("<f4"),
}


def require(present, what):
    """A missing system package skips a test, except in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def receive(**options):
    """The decisions of a whole unpaced run, and its receiver."""
    receiver = Receiver(**{"bind": "none", "fast": True, "seed": 1} | options)
    return list(receiver), receiver


def mabcss(*arguments, **options):
    command = [MABCSS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def read_log(path, kind=None):
    messages = [json.loads(line) for line in path.read_text().splitlines()]
    return [message for message in messages if kind in (None, message["type"])]


def read_csv(path):
    """Rows as dictionaries, with numbers as floats."""
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return [
        {key: text if key in ("policy", "decoder") else float(text) for key, text in row.items()}
        for row in rows
    ]


def noise(rng, *shape):
    """Complex Gaussian samples of power 1."""
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def tone(length, cycles_a_sample):
    return np.exp(2j * np.pi * cycles_a_sample * np.arange(length))


def receive_iq(folder, iq, **options):
    """The decisions on `iq`, stored as cf32."""
    path = folder / "scene.cf32"
    iq.astype(np.complex64).tofile(path)
    return receive(**{"source": path, "rate": "1M", "channels": 16, "snapshots": 128} | options)[0]


def score_recording(name, **options):
    """The calls on cells that a listed burst fills, and the mean idle count between bursts."""
    path = RECORDINGS / name
    bursts = read_csv(path.with_suffix(".computed-bursts.csv"))
    options = {"channels": 16, "snapshots": 128} | BURSTY_RECORDINGS[name] | options
    decisions, receiver = receive(source=path, **options)
    offsets_hz = np.array(receiver.run.frequencies_hz) - receiver.run.center_hz
    calls, idle_counts = [], []
    for decision in decisions:
        start_s, end_s = decision.offset_s, decision.offset_s + decision.duration_s
        for burst in bursts:
            if burst["start_s"] <= start_s and end_s <= burst["end_s"]:
                channel = np.abs(offsets_hz - burst["peak_offset_hz"]).argmin()
                called = "idle" if channel in decision.idle else "unknown"
                calls.append("busy" if channel in decision.busy else called)
        if all(end_s <= burst["start_s"] or burst["end_s"] <= start_s for burst in bursts):
            idle_counts.append(len(decision.idle))
    return calls, float(np.mean(idle_counts))
