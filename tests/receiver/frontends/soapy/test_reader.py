"""Dropping stale samples, over a device whose clock moves only while a read waits."""

from types import SimpleNamespace

import numpy as np
import pytest

from receiver.frontends.interfaces import Stream
from receiver.frontends.soapy import reader as reader_module
from receiver.frontends.soapy.reader import Reader

RATE_HZ, BATCH = 1000, 10


class Backlog:
    """It has taken `queued` batches, and `held` more that a stalled thread has yet to queue."""

    name, paced = "backlog", True
    stream = Stream(RATE_HZ, 0, batch_s=BATCH / RATE_HZ)

    def __init__(self, queued, held, stamped):
        self.queued, self.taken = queued * BATCH, (queued + held) * BATCH
        self.stamped, self.position = stamped, 0

    def read(self, out, timeout_us):
        if self.position == self.queued:
            if not timeout_us:
                return 0, None
            self.queued = self.taken = max(self.taken, self.position + BATCH)
        first = self.position
        self.position = min(first + out.shape[-1], first + BATCH, self.queued)
        return self.position - first, first * 10**9 // RATE_HZ if self.stamped else None


def reading(monkeypatch, device):
    clock = SimpleNamespace(monotonic=lambda: device.taken / RATE_HZ)
    monkeypatch.setattr(reader_module, "time", clock)
    return Reader(device, lambda: False, branches=2)


@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize(("queued", "held"), [(0, 0), (7, 0), (0, 9), (3, 9)])
def test_all_from_before_a_change_is_dropped_and_little_more(monkeypatch, stamped, queued, held):
    device = Backlog(queued, held, stamped)
    reader, changed_at = reading(monkeypatch, device), device.taken
    assert reader.drop_stale(BATCH, lambda: True, changed_at * 1e9 / RATE_HZ)
    assert changed_at <= device.position == reader.received <= changed_at + 2 * BATCH


@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize(("queued", "held"), [(1000, 0), (0, 1000)])
def test_it_says_so_if_it_gave_up(monkeypatch, stamped, queued, held):
    device = Backlog(queued, held, stamped)
    reader = reading(monkeypatch, device)
    assert not reader.drop_stale(BATCH, lambda: reader.received < 100, device.taken * 1e6)
    assert reader.read(np.empty((2, 5), np.complex64)) == (5, 0)
    assert device.position < 200
