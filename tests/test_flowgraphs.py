"""Every flowgraph, compiled by grcc and run headless against the receiver on loopback."""

import contextlib
import json
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from receiver import Receiver, Settings
from receiver.frontends.gnuradio.source import FlowgraphSource
from tests.gnuradio_support import gnuradio_python
from tests.support import ROOT, free_endpoint, noise, receive, tone

FLOWGRAPHS = sorted((ROOT / "flowgraphs").glob("*.grc"))
SCRIPT = ROOT / "tests" / "gnuradio_script.py"
BAND = {"rate": "1M", "channels": 16, "snapshots": 512}
SLOT = 16 * 512
PATIENCE_S = 60


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flowgraphs")
    command = [gnuradio_python(), shutil.which("grcc"), "-o", folder, *FLOWGRAPHS]
    subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE_S)
    return folder


@contextlib.contextmanager
def running(script, *arguments, environment=None):
    command = [gnuradio_python(), script, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def decisions_of(receiver):
    """A flowgraph that fails to start would leave the receiver waiting."""
    timer = threading.Timer(PATIENCE_S, receiver.stop)
    timer.start()
    try:
        return list(receiver)
    finally:
        timer.cancel()


def listening(address, **options):
    return Receiver(source=f"zmq:{address}", bind="none", seed=1, **BAND | options)


def test_every_flowgraph_has_a_test():
    assert FLOWGRAPHS
    assert {f"test_{path.stem}" for path in FLOWGRAPHS} <= globals().keys()


def test_file_to_mabcss(built, tmp_path, rng):
    path, address, length = tmp_path / "scene.cf32", free_endpoint(), 270 * SLOT + 200
    (0.01 * (noise(rng, length) + tone(length, 3 / 16))).astype(np.complex64).tofile(path)
    direct, _ = receive(source=path, branches=4, as_live=True, **BAND)
    assert direct[-1].idle
    receiver = listening(address, branches=4)
    with running(built / "file_to_mabcss.py", "--path", path, "--address", address) as process:
        through = decisions_of(receiver)
        assert process.wait(PATIENCE_S) == 0
    assert receiver.summary.ended == "end-of-source"
    assert [(d.idle, d.busy, d.p_busy) for d in through] == [
        (d.idle, d.busy, d.p_busy) for d in direct
    ]


def test_radio_to_mabcss(built, stand_in):
    """The real RTL-SDR module, named as the driver, over a stand-in for its library."""
    address = free_endpoint()
    receiver = listening(address, rate="2.048M", center="433.92M", channels=32, slots=120)
    with running(built / "radio_to_mabcss.py", "--address", address, environment=stand_in):
        good = [d for d in decisions_of(receiver) if d.status == "ok"]
    frequencies_hz = np.array(receiver.run.frequencies_hz)
    carriers = {np.abs(frequencies_hz - hz).argmin() for hz in (433.32e6, 434.22e6)}
    assert len(good) > 40
    assert all(carriers <= set(d.busy) and len(d.idle) > 20 for d in good)


def test_synthetic_band(built, tmp_path):
    """The calls agree with a plain FFT of what was recorded, and so does a replay."""
    address, name = free_endpoint(), tmp_path / "take"
    receiver = listening(address, slots=120, record=name)
    with running(built / "synthetic_band.py", "--address", address):
        decisions = decisions_of(receiver)
    samples = np.fromfile(f"{name}.sigmf-data", np.complex64)
    annotations = json.loads(Path(f"{name}.sigmf-meta").read_text())["annotations"]
    starts = [a["core:sample_start"] for a in annotations if "mabcss:slot" in a]
    rows = np.array([samples[start : start + SLOT].reshape(-1, 16) for start in starts])
    snr = np.fft.fftshift(np.abs(np.fft.fft(rows.mean(axis=1))) ** 2, axes=1) / 16 / 0.01**2
    assert np.median(snr[snr > 1]) == pytest.approx(10**1.5, rel=0.1)
    idle, busy = np.zeros((2, 120, 16), bool)
    for d in decisions:
        idle[d.slot, d.idle], busy[d.slot, d.busy] = True, True
    assert not idle[snr > 1].any()
    # Until it first pauses, the carrier at the centre could be a DC spike.
    assert busy[(snr > 10) & (np.arange(16) != 8)].mean() > 0.9
    assert idle[65:][snr[65:] < 0.1].mean() > 0.9
    assert (busy.any(axis=0) & idle.any(axis=0)).sum() >= 4
    assert [d.p_busy for d in Receiver(source=name, bind="none")] == [d.p_busy for d in decisions]


def test_secondary_user(built, tmp_path, rng):
    """Channel 5 is the only one that stays free; the others are keyed at random."""
    length, source, air = 200 * SLOT, tmp_path / "scene.cf32", tmp_path / "air.cf32"
    slot, iq = np.arange(length) // SLOT, noise(rng, length)
    for channel in {*range(16)} - {5}:
        iq += 0.5 * (rng.random(200) < 0.25)[slot] * tone(length, (channel - 8) / 16)
    (0.01 * iq).astype(np.complex64).tofile(source)
    outputs = {"bind": "none", "gnuradio": "tcp://127.0.0.1:*", "wait": True}
    receiver = Receiver(
        source=source, center="433M", realtime=True, max_collision=0.05, **outputs, **BAND
    )
    arguments = "--decisions", receiver.run.gnuradio, "--path", air
    with running(built / "secondary_user.py", *arguments) as process:
        decisions = decisions_of(receiver)
        deadline_s = time.monotonic() + PATIENCE_S
        while np.fromfile(air, np.complex64)[-20_000:].any() and time.monotonic() < deadline_s:
            time.sleep(0.1)
        process.kill()
        moves = re.findall(r"slot (\d+): channel (\d+)", process.stdout.read())
    assert moves
    assert all(int(channel) == decisions[int(slot)].granted[0] for slot, channel in moves)
    assert moves[-1][1] == "5"
    sent = np.fromfile(air, np.complex64)
    assert not sent[-20_000:].any()
    last = sent[sent != 0][-1024:]
    assert np.angle(np.vdot(last[:-1], last[1:])) / (2 * np.pi) == pytest.approx(-3 / 16, abs=1e-3)


def test_gnu_radio_reads_every_field_of_a_decision():
    options = {"bind": "none", "gnuradio": "tcp://127.0.0.1:*", "wait": True, "slots": 1}
    receiver = Receiver(center="868M", seed=1, **options)
    with running(SCRIPT, "print_decision", receiver.run.gnuradio) as process:
        (decision,) = decisions_of(receiver)
        fields = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    assert len(fields) == 20
    for name, value in fields.items():
        expected = getattr(decision if hasattr(decision, name) else receiver.run, name)
        assert value == (pytest.approx(expected) if isinstance(value, list) else expected)


def test_real_sinks_are_read_whatever_their_tags_hold():
    addresses, deadline_s = (free_endpoint(), free_endpoint()), time.monotonic() + PATIENCE_S
    with running(SCRIPT, "send_with_tags", *addresses):
        for address in addresses:
            settings, out = Settings(source=f"zmq:{address}", rate=1e6), np.zeros(20_000, "c8")
            source = FlowgraphSource(settings, lambda: time.monotonic() > deadline_s)
            with contextlib.closing(source):
                assert source.read(out).lost == 0
            np.testing.assert_array_equal(out, np.arange(20_000) + 1j)
