"""Dropping stale samples and timing the rate, over a device whose clock moves only in a read."""

import math
from types import SimpleNamespace

import pytest

from receiver.frontends.interfaces import Stream
from receiver.frontends.soapy import clock as clock_module
from receiver.frontends.soapy import reader as reader_module
from receiver.frontends.soapy.clock import SampleClock, wrong_rate_hz
from receiver.frontends.soapy.reader import Reader

RATE_HZ, BATCH = 1000, 10


class Queue:
    """Samples become readable in `burst`s, and not before `stalled_until_s`.

    One that `blocks` ignores a timeout of 0. Each read takes `overhead_s`.
    """

    name, paced = "queue", True
    stream = Stream(RATE_HZ, 0, batch_s=BATCH / RATE_HZ)

    def __init__(self, monkeypatch, burst=BATCH, blocks=False, stamped=False, rate_hz=RATE_HZ):
        self.burst, self.blocks, self.stamped, self.rate_hz = burst, blocks, stamped, rate_hz
        self.now_s = self.stalled_until_s = self.overhead_s = 0.0
        self.position, self.clock = 0, SampleClock(RATE_HZ, 0)
        self.unread_before = self.clock.unread_before
        for module in (reader_module, clock_module):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: self.now_s))
        self.reader = Reader(self, lambda: False, branches=2)

    def read(self, out, timeout_us):
        asked_s, first = self.now_s, self.position
        end = (first // self.burst + 1) * self.burst
        ready_s = max(end / self.rate_hz, self.stalled_until_s)
        if ready_s > self.now_s and not (timeout_us or self.blocks):
            return 0, None
        self.now_s = max(self.now_s, ready_s) + self.overhead_s
        self.position = min(first + out.shape[-1], first + BATCH, end)
        self.clock.note(self.position - first, asked_s, self.now_s)
        return self.position - first, first * 10**9 // RATE_HZ if self.stamped else None

    def more(self):
        self.reader.drop_some()
        return self.position

    def read_for(self, seconds):
        end_s = self.now_s + seconds
        while self.now_s < end_s:
            self.reader.drop_some()

    def excess(self):
        """How far a flush goes beyond the sample that is being taken as it starts."""
        changed_at = math.ceil(self.now_s * self.rate_hz)
        assert self.reader.drop_stale(0, self.now_s * 1e9 if self.stamped else None)
        return self.position - changed_at


@pytest.mark.parametrize("kind", [{}, {"stamped": True}, {"blocks": True}, {"burst": 13 * BATCH}])
@pytest.mark.parametrize("pause_s", [0.003, 0.075, 9])
@pytest.mark.parametrize("stalled", [False, True])
def test_all_from_before_a_change_is_dropped_and_little_more(monkeypatch, kind, pause_s, stalled):
    device = Queue(monkeypatch, **kind)
    device.read_for(1)
    device.now_s += pause_s
    device.stalled_until_s = stalled * (device.now_s + 0.001)
    assert 0 <= device.excess() <= device.burst + BATCH


def test_a_reader_that_is_held_up_in_every_read_still_drops_enough(monkeypatch):
    device = Queue(monkeypatch, blocks=True)
    device.read_for(1)
    device.now_s, device.overhead_s = device.now_s + 0.2, 0.8 * BATCH / RATE_HZ
    assert device.excess() >= 0


def test_a_silent_loss_makes_one_flush_longer_and_is_then_forgotten(monkeypatch):
    device = Queue(monkeypatch)
    device.read_for(1)
    device.now_s, device.position = device.now_s + 60, device.position + 60 * RATE_HZ
    assert 0 <= device.excess() <= 0.6 * RATE_HZ
    assert 0 <= device.excess() <= BATCH


def test_it_says_so_if_the_timestamps_never_catch_up(monkeypatch):
    device = Queue(monkeypatch, stamped=True)
    device.read_for(0.1)
    assert not device.reader.drop_stale(BATCH, 60e9)
    assert device.now_s < 4


@pytest.mark.parametrize("burst", [BATCH, 13 * BATCH])
@pytest.mark.parametrize("ratio", [0.25, 0.96, 0.999, 1.001, 1.04, 4.9])
def test_the_true_rate_is_found_despite_bursts_and_a_stall(monkeypatch, burst, ratio):
    device = Queue(monkeypatch, burst=burst, rate_hz=ratio * RATE_HZ)
    device.stalled_until_s = 0.07
    expected = None if abs(ratio - 1) < 0.02 else pytest.approx(ratio * RATE_HZ, rel=0.02)
    assert wrong_rate_hz(RATE_HZ, device.more) == expected


def test_a_host_that_loses_samples_now_and_then_is_not_a_wrong_rate(monkeypatch, rng):
    device = Queue(monkeypatch)

    def read():
        device.position += BATCH * (rng.random() < 0.2)
        device.more()
        return device.reader.received

    assert wrong_rate_hz(RATE_HZ, read) is None
    assert device.now_s > 2
