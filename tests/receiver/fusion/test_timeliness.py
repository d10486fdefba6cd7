"""Live receivers, on a clock that the tests turn."""

import pytest

from receiver import Decision, Health, InputError, Run, Status
from receiver.fusion.fuser import Fuser
from receiver.settings.fusing import FuseSettings
from tests.fusion_support import EPOCH_NS, decide, describe

MS = 10**6


def play(second, slots=400, step=lambda ms: 0, **options):
    """Two receivers of 10 ms slots, of which only the second hears channel 1.

    `second` gives for each slot its latency and its clock's error in ms, or None for silence.
    `step` is how far all clocks have been set, by the true time. Returns each message published,
    with that time.
    """
    runs, arrivals, published = [describe("a"), describe("b")], [], []
    for place, conduct in enumerate((lambda slot: (1, 0), second)):
        for slot in range(slots):
            if not (timing := conduct(slot)):
                continue
            at, run = 10 * (slot + 1) + timing[0], runs[place]
            start_ns = EPOCH_NS + (timing[1] + step(at)) * MS
            arrivals += [(at, place, run), (at, place, decide(run, slot, [1] * place, start_ns))]
            if slot % 100 == 99:
                health = Health(1, run.run, 0, slot, timing[0], timing[0], 0, 0, "streaming")
                arrivals.append((at, place, health))
    names = ["ipc://a", "ipc://b"]
    fuser = Fuser(
        FuseSettings.load(inputs=names, **options),
        names,
        lambda *messages: published.extend((ms, message) for message in messages),
        {"endpoint": None},
    )
    arrivals.sort(key=lambda arrival: arrival[0])
    for ms in range(10 * slots + 2):
        now_ns = EPOCH_NS + (ms + step(ms)) * MS
        while arrivals and arrivals[0][0] <= ms:
            _, place, message = arrivals.pop(0)
            fuser.take(fuser.members[place], message, now_ns)
        if ms == 11:
            fuser.start()
        while fuser.current and not fuser.advance(now_ns):
            pass
        if ms % 1000 == 999:
            fuser.report()
    return published


def of(kind, published, after_ms=0):
    return [message for ms, message in published if isinstance(message, kind) and ms >= after_ms]


def states(published):
    return [health.receivers[1].state for health in of(Health, published)]


def test_a_slot_goes_out_as_its_last_call_comes_in():
    published = play(lambda slot: (4, 0))
    timed = [(ms, d) for ms, d in published if isinstance(d, Decision) and ms > 100]
    assert {ms - (d.time_ns - EPOCH_NS) // MS for ms, d in timed} == {14}
    assert {(*d.idle, *d.granted) for _, d in timed} == {(0, 2, 3, 0, 2, 3)}
    assert states(published) == ["ok"] * 4


@pytest.mark.parametrize(
    ("timing", "state", "words"),
    [
        ((400, 0), "late", "is late by 0.4 s"),
        ((1, 60), "wrong-clock", "0.059 s ahead"),
        ((1, -60), "wrong-clock", "0.061 s behind"),
        ((1, 3_600_000), "wrong-clock", "3600 s ahead"),
        ((1, -3_600_000), "wrong-clock", "3600 s behind"),
    ],
)
@pytest.mark.parametrize("missing", [0, 1])
def test_an_untimely_receiver_is_named_and_gives_busy_but_never_idle(
    caplog, timing, state, words, missing
):
    published = play(lambda slot: timing, missing=missing)
    assert states(published)[-1] == state
    assert words in caplog.text
    assert missing or not any(decision.idle for decision in of(Decision, published))
    settled = of(Decision, published, 500)
    assert len(settled) > 340
    assert {(*d.busy, None, *d.idle) for d in settled} == {(1, None, *(0, 2, 3) * missing)}


def test_a_slow_receiver_with_a_right_clock_is_waited_for_and_its_spent_grants_withheld():
    settled = of(Decision, play(lambda slot: (100, 0)), 1500)
    assert {(*d.idle, *d.granted) for d in settled} == {(0, 2, 3)}


def test_a_silent_receiver_holds_the_others_up_once_and_is_taken_back():
    published = play(lambda slot: None if 100 <= slot < 250 else (1, 0))
    decisions = {(d.time_ns - EPOCH_NS) // (10 * MS): (ms, d) for ms, d in published
                 if isinstance(d, Decision)}  # fmt: skip
    assert list(decisions) == list(range(1, 400))
    assert [slot for slot, (_, d) in decisions.items() if not d.idle] == list(range(100, 250))
    assert decisions[200][1].status is Status.MISSING_RECEIVER
    assert decisions[100][0] < 1010 + 270
    assert decisions[200][0] == 2011
    assert states(published) == ["ok", "silent", "silent", "ok"]
    assert of(Health, published)[-1].receivers[1].missed_slots == 150


def test_a_receiver_that_was_never_heard_may_cover_anything():
    published = play(lambda slot: None if slot < 200 else (1, 0))
    assert {bool(d.idle) for ms, d in published if isinstance(d, Decision) and ms < 2000} == {False}
    assert all(decision.idle for decision in of(Decision, published, 2050))
    assert len({run.run for run in of(Run, published)}) == 1


@pytest.mark.parametrize("step_ms", [-3_600_000, 3_600_000, -500])
def test_fusing_goes_on_when_every_clock_is_set(step_ms):
    published = play(lambda slot: (1, 0), step=lambda ms: step_ms * (ms > 1505))
    offsets_s = [decision.offset_s for decision in of(Decision, published)]
    assert offsets_s == sorted(offsets_s)
    assert [d.idle for d in of(Decision, published, 1600)] == [[0, 2, 3]] * 241


def test_one_receiver_at_two_addresses_is_not_taken_for_two():
    names = ["tcp://localhost:1", "tcp://127.0.0.1:1"]
    fuser = Fuser(FuseSettings.load(inputs=names), names, print, {"endpoint": None})
    fuser.take(fuser.members[0], describe("a"), EPOCH_NS)
    with pytest.raises(InputError, match="are one receiver"):
        fuser.take(fuser.members[1], describe("a"), EPOCH_NS)
