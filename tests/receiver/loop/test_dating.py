import time

import pytest

from receiver import Receiver
from receiver.frontends.interfaces import Band, Dwell, Stream
from receiver.loop.dating import StreamDate
from tests.support import noise

HOUR_NS = 3600 * 10**9


def steps_of(monkeypatch, step_ns, **options):
    """How far each slot's time moves beyond its offset, when the clock is set after slot 4."""
    true_ns, zeros_ns = time.time_ns, []
    for decision in Receiver(bind="none", slots=10, **options):
        zeros_ns.append(decision.time_ns - round(decision.offset_s * 1e9))
        if decision.slot == 4:
            monkeypatch.setattr(time, "time_ns", lambda: true_ns() + step_ns)
    return [zero_ns - zeros_ns[0] for zero_ns in zeros_ns]


@pytest.mark.parametrize("step_ns", [HOUR_NS, -HOUR_NS, 50_000_000])
def test_the_next_slot_follows_a_step_of_the_clock(monkeypatch, step_ns):
    moved_ns = steps_of(monkeypatch, step_ns, noiseless=True)
    assert moved_ns[:5] == [0] * 5
    # The loop may have been preempted while it read the clocks, once.
    assert moved_ns[6:] == pytest.approx([step_ns] * 4, abs=1_000_000)


@pytest.mark.parametrize(
    ("name", "realtime"), [("a_20270104_120000Z_1Msps.cf32", True), ("a_1Msps.cf32", False)]
)
def test_a_dated_or_unpaced_file_keeps_its_own_time(monkeypatch, tmp_path, rng, name, realtime):
    noise(rng, 16 * 128 * 10).astype("c8").tofile(source := tmp_path / name)
    options = {"source": source, "channels": 16, "snapshots": 128, "realtime": realtime}
    assert steps_of(monkeypatch, HOUR_NS, **options) == [0] * 10


@pytest.mark.parametrize("ppm", [-100, 0, 100])
def test_a_radios_crystal_does_not_carry_the_time_away(monkeypatch, rng, ppm):
    """Uncorrected, 100 ppm is 720 ms after these two hours."""
    now = {"ns": 5 * 10**9}
    monkeypatch.setattr(time, "monotonic_ns", lambda: now["ns"])
    monkeypatch.setattr(time, "time_ns", lambda: now["ns"] + 1_800_000_000 * 10**9)
    band = Band(Stream(1e6, 0, batch_s=0.005), channels=100, snapshots=1000)
    date, true_zero_ns, times_ns = StreamDate(band, paced=False), time.time_ns(), []
    for slot, delay_s in enumerate(rng.exponential(0.003, 72_000).tolist()):
        taken_s = 0.1 * (slot + 1) / (1 + ppm * 1e-6)
        now["ns"] = round((5 + taken_s + delay_s * bool(slot)) * 1e9)
        date.follow(Dwell(slot * 100_000, None, None, 0, now["ns"] / 1e9))
        times_ns.append(date.zero_ns + (slot + 1) * 10**8)
        assert abs(times_ns[-1] - true_zero_ns - taken_s * 1e9) < 20e6
    assert times_ns == sorted(times_ns)
    assert ppm or date.zero_ns == true_zero_ns
