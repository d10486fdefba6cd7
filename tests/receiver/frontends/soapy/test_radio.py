"""The radio thread, over a scripted device."""

import threading
import time
from contextlib import closing

import numpy as np
import pytest

from policy.interfaces import Plan
from receiver import RunError, Settings
from receiver.frontends.interfaces import Stream
from receiver.frontends.slots import iq_band
from receiver.frontends.soapy import reader
from receiver.frontends.soapy.radio import Radio
from receiver.frontends.wideband import WidebandFrontEnd
from tests.support import noise

RATE_HZ = 100_000
TIMEOUT, OVERFLOW, SILENT_GAP = "timeout", "overflow", "silent gap"
GAP = 5000


class ScriptedDevice:
    """Each sample holds its own position, so that a wrong count shows. Then only timeouts."""

    name, paced = "the test radio", True
    stream = Stream(RATE_HZ, 0, batch_s=0.01)

    def __init__(self, script, stamped=True, rng=None):
        self.script, self.stamped, self.rng, self.position = list(script), stamped, rng, 0
        self.closed, self.finished = False, threading.Event()

    def start(self):
        pass

    def read(self, out, timeout_us):
        if not self.script:
            self.finished.set()
            time.sleep(0.01)
            return 0, None
        step = self.script.pop(0)
        if isinstance(step, str):
            out[:] = np.nan
            self.position += GAP * (step != TIMEOUT)
            return (None if step == OVERFLOW else 0), None
        count, first = min(step, len(out)), self.position
        if count < step:
            self.script.insert(0, step - count)
        out[:count] = noise(self.rng, count) if self.rng else np.arange(first, first + count)
        self.position += count
        return count, first * self.stamped * 10**9 // RATE_HZ if self.stamped else None

    def close(self):
        self.closed = True


def radio_over(device):
    return Radio(device, lambda: False, 0)


def read(source, count):
    out = np.zeros(count, np.complex64)
    return source.read(out), out.real


def test_timeouts_and_short_reads_lose_nothing():
    device = ScriptedDevice([TIMEOUT, 453, TIMEOUT, 1, 4000])
    with closing(radio_over(device)) as source:
        reading, positions = read(source, 4000)
    assert (reading.filled, reading.lost) == (4000, 0)
    assert (positions == np.arange(4000)).all()
    assert device.closed


@pytest.mark.parametrize("fault", [OVERFLOW, SILENT_GAP])
def test_timestamps_count_a_gap_exactly(fault):
    with closing(radio_over(ScriptedDevice([1234, fault, 9000]))) as source:
        reading, positions = read(source, 4000)
    assert reading.lost >= GAP
    assert positions[-1] == 3999 + reading.lost


def test_timestamps_that_run_fast_are_not_gaps():
    with closing(radio_over(ScriptedDevice([9000], stamped=2))) as source:
        assert read(source, 8000)[0].lost == 0


def test_an_overflow_without_timestamps_is_still_a_loss():
    with closing(radio_over(ScriptedDevice([1000, OVERFLOW, 9000], False))) as source:
        assert read(source, 4000)[0].lost > 0


def test_a_loop_that_falls_behind_skips_to_fresh_samples():
    device = ScriptedDevice([500] + [TIMEOUT] * 3 + [5 * RATE_HZ + 20000])
    with closing(radio_over(device)) as source:
        first, _ = read(source, 1)
        assert device.finished.wait(30)
        second, positions = read(source, 2000)
    assert first.lost + second.lost > 3 * RATE_HZ
    assert positions[-1] == 2000 + first.lost + second.lost


def test_a_silent_radio_is_an_error_after_its_last_samples(monkeypatch):
    monkeypatch.setattr(reader, "SILENCE_S", 0.2)
    with closing(radio_over(ScriptedDevice([1000]))) as source:
        assert read(source, 1000)[0].filled == 1000
        with pytest.raises(RunError, match="stopped sending"):
            read(source, 1)


def test_a_stop_ends_the_wait():
    device = ScriptedDevice([])
    with closing(Radio(device, device.finished.is_set, 0)) as source:
        assert read(source, 1)[0].filled == 0


def test_a_slot_with_a_gap_is_unknown_and_time_moves_on(rng):
    device = ScriptedDevice([5000, OVERFLOW, 20000], rng=np.random.default_rng(1))
    band, grid = iq_band(Settings(channels=16, snapshots=128, source="-"), device.stream, None)
    with closing(WidebandFrontEnd(radio_over(device), band, grid, 16, rng)) as front_end:
        slots = [front_end.measure(Plan(np.arange(16))) for _ in range(5)]
    assert [slot.measurement.status for slot in slots] == ["ok", "ok", "lost-samples", "ok", "ok"]
    assert slots[2].measurement.data is None
    assert [slot.lost_samples for slot in slots] == [0, 0, GAP, 0, 0]
    assert np.diff([slot.first_sample for slot in slots]).tolist() == [
        2048,
        2048,
        2048 + GAP + 12 * 16,
        2048,
    ]
