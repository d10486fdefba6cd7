import itertools
import time

import msgspec
import numpy as np
import pytest

from policy.mixture import spread_frame
from receiver import Receiver, RunError
from receiver.bus import messages
from receiver.settings.sensing import POLICIES
from tests.support import ROOT, free_endpoint, read_log, receive


@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "optimal"])
@pytest.mark.parametrize("noiseless", [False, True])
@pytest.mark.parametrize(("channels", "branches"), [(1, 1), (2, 1), (6, 6), (24, 4)])
def test_decisions_keep_the_contract(policy, noiseless, channels, branches):
    decisions, _ = receive(
        policy=policy, noiseless=noiseless, channels=channels, branches=branches, slots=200
    )
    assert [d.slot for d in decisions] == list(range(200))
    assert [d.offset_s for d in decisions] == pytest.approx(np.arange(200) * 0.01)
    assert np.diff([d.time_ns for d in decisions]) == pytest.approx(np.full(199, 10**7), abs=1)
    assert any(d.idle for d in decisions)
    for d in decisions:
        assert d.sensed == sorted(d.sensed)
        assert set(d.idle).isdisjoint(d.busy)
        assert set(d.idle) | set(d.busy) <= set(d.sensed) <= set(range(channels))
        assert len(d.sensed) == len(d.p_busy) == len(d.power_db) == len(d.noise_db) >= branches
        assert len(d.belief) == channels
        assert all(0 <= p <= 1 for p in d.belief + d.p_busy)
        assert all(d.p_busy[d.sensed.index(channel)] <= 0.01 for channel in d.idle)
        assert d.status == "ok" or not d.idle
        assert messages.decode(messages.encode(d)) == d


def test_a_seed_repeats_a_run_and_a_drawn_seed_is_reported():
    def content(decisions):
        return [msgspec.structs.replace(d, run="", time_ns=0) for d in decisions]

    first, receiver = receive(slots=60, seed=None)
    assert content(receive(slots=60, seed=receiver.run.settings["seed"])[0]) == content(first)


def test_the_summary_scores_the_decisions():
    decisions, receiver = receive(slots=400, snr="-3:3", channels=8, branches=8, snapshots=64)
    calls = [(c in d.truth) for d in decisions for c in d.idle]
    later = [(c in then.truth) for now, then in itertools.pairwise(decisions) for c in now.idle]
    score = receiver.summary.score
    assert score.false_idle_rate == pytest.approx(np.mean(calls))
    assert score.false_idle_rate > 0
    assert score.throughput == calls.count(False) / 400
    assert score.miss_rate == calls.count(True) / sum(len(d.truth) for d in decisions)
    assert score.collision_rate == pytest.approx(np.mean(later))


def test_no_decision_comes_before_its_slot_ends_and_a_stall_makes_slots_late():
    receiver = Receiver(bind="none", slots=20, noiseless=True)
    started_s = time.monotonic()
    for decision in receiver:
        assert time.monotonic() - started_s >= decision.offset_s + decision.duration_s
        if decision.slot == 5:
            time.sleep(0.08)
    assert receiver.summary.late_slots >= 6


def test_leaving_early_sends_the_summary_and_frees_the_port(tmp_path):
    endpoint, log = free_endpoint(), tmp_path / "a.jsonl"
    for _ in range(2):
        with Receiver(bind=endpoint, log=log, fast=True) as receiver:
            next(iter(receiver))
    kinds = [m["type"] for m in read_log(log) if m["type"] != "event"]
    assert kinds == ["run", "decision", "occupancy", "summary"] * 2
    assert (receiver.summary.ended, receiver.summary.slots) == ("stopped", 1)


def test_a_failing_sink_ends_the_run_and_the_others_hear_why(tmp_path):
    class Failing:
        def send(self, message, encoded):
            if getattr(message, "slot", None) == 3:
                raise RunError("no room")

    with pytest.raises(RunError, match="no room"):
        receive(sinks=[Failing()], log=tmp_path / "a.jsonl")
    summary = read_log(tmp_path / "a.jsonl")[-1]
    assert (summary["ended"], summary["error"], summary["slots"]) == ("error", "no room", 4)


def test_every_field_and_status_is_documented():
    manual = (ROOT / "docs" / "reference.md").read_text()
    kinds = [*messages.Message.__args__, messages.Score, messages.GrantRecord, messages.Model]
    names = [*(name for kind in kinds for name in kind.__struct_fields__), *messages.Status]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_short_slots_in_real_time_find_their_mixtures_designed():
    spread_frame.cache_clear()
    with Receiver(bind="none", slots=50, noiseless=True, slot_time="1ms", seed=1) as receiver:
        designed = spread_frame.cache_info().misses
        assert len({len(decision.sensed) for decision in receiver}) > 5
    assert spread_frame.cache_info().misses == designed
