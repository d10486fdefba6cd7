"""Hopping over a mock radio that keeps no clock, and can be told to misbehave."""

import numpy as np
import pytest

from receiver import InputError, Receiver, RunError
from receiver.frontends.interfaces import Stream
from receiver.frontends.plans import opening, tuner
from receiver.frontends.soapy import reader
from tests.support import noise, receive

RATE_HZ, BATCH = 2e6, 2048
CARRIERS_HZ = (863.35e6, 866.93e6, 868.85e6)
OPTIONS = {"source": "soapy:driver=mock", "band": "srd868", "snapshots": 256, "retune": 0}
CARRIED = {3, 39, 58}


class Mock:
    """It has skirts and a spike, and sends two batches of the old tuning after each retune.

    `air` gives the power at each frequency, over the noise. `faults` are what reads return.
    """

    name, paced = "mock", False
    stream = Stream(RATE_HZ, 1e8, batch_s=BATCH / RATE_HZ)

    def __init__(self, air=np.zeros_like, gain=1.0, refuses=lambda hz: False, faults=None):
        self.air, self.gain, self.refuses, self.faults = air, gain, refuses, faults or {}
        self.center_hz, self.queue, self.reads = 1e8, np.empty(0), 0
        self.rng, self.closed = np.random.default_rng(1), False

    def batch(self):
        offsets = np.fft.fftfreq(BATCH)
        hz = self.center_hz + offsets * RATE_HZ
        spectrum = noise(self.rng, BATCH) * np.sqrt(1 + self.air(hz))
        for carrier_hz in CARRIERS_HZ:
            spectrum[np.abs(hz - carrier_hz) < 0.5001 * RATE_HZ / BATCH] += 30
        spectrum = spectrum / np.sqrt(1 + (offsets / 0.4) ** 30) + 0.3 * noise(self.rng, BATCH)
        return self.gain * (np.fft.ifft(spectrum, norm="ortho") + 2)

    def tune(self, center_hz):
        if self.refuses(center_hz):
            raise InputError("refused")
        self.queue = np.concatenate([self.batch(), self.batch()])
        self.center_hz = center_hz
        return center_hz

    def read(self, out, timeout_us=0):
        self.reads += 1
        fault = self.faults.get(self.reads, len(out))
        if isinstance(fault, Exception):
            raise fault
        if not fault:
            out[:] = 0
            return fault, None
        if not len(self.queue):
            self.queue = self.batch()
        count = min(fault, len(out), len(self.queue))
        out[:count], self.queue = self.queue[:count], self.queue[count:]
        return count, None

    def start(self):
        self.closed = False

    def stop(self):
        self.reads = 0

    def reopen(self):
        self.queue = np.empty(0)

    def close(self):
        self.closed = True


@pytest.fixture(autouse=True)
def unmeasured(monkeypatch):
    """The mock settles at once, and its faults are counted in reads from the first slot."""
    monkeypatch.setattr(tuner.Tuner, "measure_settling", lambda *_: None)


@pytest.fixture
def hop(monkeypatch):
    def run(*mocks, **options):
        monkeypatch.setattr(opening, "SoapyDevice", lambda _, name, **__: mocks[int(name[-1])])
        sources = [f"soapy:driver=mock{i}" for i in range(len(mocks))]
        return receive(**OPTIONS | {"source": sources, "slots": 40} | options)

    return run


def called(decisions, kind):
    return {channel for decision in decisions for channel in getattr(decision, kind)}


@pytest.mark.parametrize("policy", ["sweep", "watch", "myopic"])
def test_every_channel_is_called_and_rightly_despite_stale_samples(hop, policy):
    mock = Mock()
    decisions, receiver = (
        hop(mock, policy=policy, revisit="0.15", slots=60)
        if policy != "sweep"
        else hop(mock, policy=policy)
    )
    assert called(decisions, "busy") == CARRIED
    assert called(decisions, "idle") == set(range(70)) - CARRIED
    assert receiver.run.settings["frontend"] == "hopping"
    assert policy == "sweep" or receiver.summary.longest_gap_s <= 0.15
    assert mock.closed


def test_the_mock_would_fool_a_tuner_that_dropped_nothing(hop, monkeypatch):
    monkeypatch.setattr(tuner, "_BATCHES_IN_FLIGHT", 0)
    assert called(hop(Mock(), policy="sweep")[0], "busy") > CARRIED


def test_two_tuners_of_unlike_gain_sweep_in_half_the_slots(hop):
    sweep_slots = hop(Mock(), policy="sweep")[1].summary.longest_gap_slots
    decisions, _ = hop(Mock(), Mock(gain=10), policy="sweep")
    assert called(decisions, "busy") == CARRIED
    assert called(decisions, "idle") == set(range(70)) - CARRIED
    assert len(called(decisions[-sweep_slots // 2 :], "sensed")) == 70


@pytest.mark.parametrize("snr", [1, 100])
@pytest.mark.parametrize("low_hz", [862e6, 865e6])
@pytest.mark.parametrize("policy", ["sweep", "myopic"])
def test_a_transmitter_wider_than_a_tuning_is_not_noise(hop, low_hz, snr, policy):
    mock = Mock(lambda hz: snr * ((low_hz < hz) & (hz < low_hz + 4e6)))
    decisions, receiver = hop(mock, policy=policy, snapshots=1024, slots=20)
    filled = {c for c, hz in enumerate(receiver.run.frequencies_hz) if low_hz < hz < low_hz + 4e6}
    assert not called(decisions, "idle") & filled
    assert policy == "myopic" or filled <= called(decisions, "busy")
    assert called(decisions, "idle")


def test_nor_is_one_that_comes_on_and_stays(hop):
    mock = Mock(lambda hz: 10.0 * (hz < 866e6) * (mock.reads > 2000))
    decisions, _ = hop(mock, policy="watch", retune="20ms", snapshots=4096, slots=350)
    assert decisions[-1].offset_s > 15
    assert not called(decisions[60:], "idle") & set(range(30))


def test_a_tuner_that_clips_calls_nothing_idle_and_spoils_no_other(hop):
    loud = Mock()
    loud.batch = lambda: Mock.batch(loud).view(float).clip(-2, 2).view(complex)
    assert {(d.status, len(d.idle)) for d in hop(loud, policy="sweep")[0]} == {("clipped", 0)}
    decisions, receiver = hop(loud, Mock(), policy="sweep")
    assert 0 < len(decisions[-1].idle) <= receiver.run.window < len(decisions[-1].sensed)
    assert not called(decisions, "idle") & CARRIED


def test_distant_ranges_may_have_floors_of_their_own(hop):
    mock = Mock(lambda hz: 1.0 * (hz < 5e8))
    decisions, _ = hop(mock, band="433M:434M:100k,864M:865M:100k", policy="sweep")
    assert called(decisions, "idle") == set(range(20))


def test_refused_tunings_stay_unknown_and_do_not_attract_watch(hop, caplog):
    decisions, receiver = hop(Mock(refuses=lambda hz: hz < 865e6), policy="watch", slots=80)
    assert not (called(decisions, "idle") | called(decisions, "busy")) & set(range(7))
    assert np.mean([d.status == "ok" for d in decisions[20:]]) > 0.8
    assert receiver.summary.longest_gap_slots == 79
    assert caplog.text.count("did not tune to 863.7") == 1


def test_a_radio_that_tunes_nowhere_ends_the_run(hop):
    with pytest.raises(InputError, match="no part of --band"):
        hop(mock := Mock(refuses=lambda hz: True))
    assert mock.closed
    mock = Mock(refuses=lambda hz: mock.reads > 50)
    with pytest.raises(RunError, match="no longer tunes"):
        hop(mock, policy="sweep")


def test_timeouts_short_reads_and_overflows_give_no_false_call(hop):
    rng = np.random.default_rng(3)
    faults = {int(n): [0, 453, None][n % 3] for n in rng.integers(1, 3000, 900)}
    decisions, receiver = hop(Mock(faults=faults), policy="sweep", slots=100)
    assert called(decisions, "busy") == CARRIED
    assert called(decisions, "idle") == set(range(70)) - CARRIED
    assert receiver.summary.lost_samples > 0


@pytest.mark.parametrize("fault", [0, None])
def test_a_radio_that_sends_nothing_ends_the_run(hop, monkeypatch, fault):
    monkeypatch.setattr(reader, "SILENCE_S", 0.05)
    mock = Mock()
    mock.read = lambda *_: (fault, None)
    with pytest.raises(RunError, match="stopped sending"):
        hop(Mock(), mock, reconnect=0)
    assert mock.closed


def test_after_an_unplug_it_goes_on_with_what_it_learned(hop):
    decisions, receiver = hop(Mock(faults={150: RunError("unplugged")}), policy="sweep")
    assert receiver.summary.lost_samples > 0
    assert {d.status for d in decisions[8:]} == {"ok"}
    assert called(decisions, "busy") == CARRIED


def test_it_stops_when_told_to_in_a_silent_read(monkeypatch):
    mock = Mock()
    monkeypatch.setattr(opening, "SoapyDevice", lambda *_, **__: mock)
    receiver = Receiver(bind="none", **OPTIONS)
    mock.read = lambda *_: (receiver.stop() or 0, None)
    assert (list(receiver), receiver.summary.ended) == ([], "stopped")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"band": "ble", "snapshots": None}, "--rate of at least 2.67M"),
        ({"center": "868M"}, "drop --center"),
        ({"policy": "k-arm"}, "cannot keep to"),
    ],
)
def test_what_the_rate_rules_out_is_refused(hop, options, cause):
    with pytest.raises(InputError, match=cause):
        hop(mock := Mock(), **options)
    assert mock.closed
