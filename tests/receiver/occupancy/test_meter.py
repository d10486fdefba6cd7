import itertools
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from receiver import Decision, Receiver, Status
from receiver.occupancy.meter import OccupancyMeter
from tests.support import read_log, receive

CHANNELS, SLOT_S, START_NS = 40, 0.25, 1_800_000_013_000_000_000


@pytest.fixture(scope="module")
def run():
    return replace(receive(slots=1, channels=CHANNELS, noiseless=True)[1].run, slot_s=SLOT_S)


def random_decisions(rng, run, slots, sensed_share):
    for slot in slots:
        sensed = np.flatnonzero(rng.random(CHANNELS) < sensed_share)
        call = rng.choice(3, len(sensed), p=[0.7, 0.25, 0.05])
        yield Decision(
            version=1,
            run=run.run,
            slot=slot,
            time_ns=START_NS + round(slot * SLOT_S * 1e9),
            offset_s=slot * SLOT_S,
            duration_s=SLOT_S,
            sensed=sensed.tolist(),
            idle=sensed[call == 0].tolist(),
            busy=sensed[call == 1].tolist(),
            p_busy=[],
            power_db=rng.uniform(-60, -20, len(sensed)).round(2).tolist(),
            noise_db=rng.uniform(-61, -59, len(sensed)).round(2).tolist(),
            belief=[],
            status=Status.OK,
        )


def summed(run, decisions, interval_s=60):
    meter = OccupancyMeter(run, interval_s, itertools.count().__next__)
    return [each for decision in decisions for each in meter.follow(decision)] + meter.finish()


@pytest.mark.parametrize("sensed_share", [0.1, 1])
def test_the_sums_are_those_of_a_plain_count(rng, run, sensed_share):
    slots = [*range(500), *range(530, 900)]
    decisions = list(random_decisions(rng, run, slots, sensed_share))
    messages = summed(replace(run, clock="utc"), decisions)
    # The run starts 13 s into a minute.
    assert [each.first_slot for each in messages] == [0, 188, 428, 668]
    assert [each.slot for each in messages] == [188, 428, 668, 899]
    assert [each.duration_s for each in messages] == [47, 60, 60, 58]
    for message, channel in itertools.product(messages, range(0, CHANNELS, 3)):
        span = range(message.first_slot, message.first_slot + message.slots)
        seen = [d for d in decisions if d.slot in span and channel in d.sensed]
        idle, busy = sum(channel in d.idle for d in seen), sum(channel in d.busy for d in seen)
        assert (message.sensed_s, message.observed_s[channel]) == (None, len(seen) * SLOT_S)
        assert (message.idle_s[channel], message.busy_s[channel]) == (idle * SLOT_S, busy * SLOT_S)
        assert message.called_s[channel] == (idle + busy) * SLOT_S
        power_db = np.array([d.power_db[d.sensed.index(channel)] for d in seen])
        noise_db = np.mean([d.noise_db[d.sensed.index(channel)] for d in seen])
        mean_db = 10 * np.log10(np.mean(10 ** (power_db / 10)))
        levels = (message.min_db, message.mean_db, message.max_db, message.noise_db)
        assert [each[channel] for each in levels] == pytest.approx(
            [power_db.min(), mean_db, power_db.max(), noise_db], abs=0.006
        )
        calls = [(d.slot, channel in d.busy) for d in decisions if channel in d.idle + d.busy]
        transitions = Counter(
            4 * ((slot - before).bit_length() - 1) + 2 * was + now
            for (before, was), (slot, now) in itertools.pairwise(calls)
            if slot in span
        )
        assert message.transitions[channel] == [transitions[i] for i in range(max(transitions) + 1)]
    for channel in range(CHANNELS):
        idle = {d.slot for d in decisions if channel in d.idle}
        groups = itertools.groupby(range(900), idle.__contains__)
        lengths = [len(list(group)) for is_idle, group in groups if is_idle]
        counted = Counter()
        for message in messages:
            counted.update(dict(enumerate(message.idle_stretches[channel])))
        assert counted == Counter(length.bit_length() - 1 for length in lengths)
        assert max(each.longest_idle_s[channel] for each in messages) == max(lengths) * SLOT_S


def test_an_interval_of_0_gives_no_messages(rng, run):
    assert summed(run, random_decisions(rng, run, range(300), 1), interval_s=0) == []


def test_a_slot_that_tells_nothing_is_not_observed(rng, run):
    decisions = [
        replace(decision, status=Status.LOST_SAMPLES, idle=[], busy=[])
        for decision in random_decisions(rng, run, range(20), 1)
    ]
    (message,) = summed(run, decisions)
    assert message.statuses == {Status.LOST_SAMPLES: 20}
    assert (set(message.sensed_s), set(message.observed_s), set(message.idle_s)) == ({5}, {0}, {0})


def test_a_run_sums_every_slot_once_whatever_its_caller_does_to_a_decision(tmp_path):
    log, options = tmp_path / "a.jsonl", {"bind": "none", "fast": True, "noiseless": True}
    for decision in Receiver(slots=250, occupancy_interval="1s", log=log, **options):
        decision.idle.clear()
    messages = read_log(log, "occupancy")
    assert [(m["first_slot"], m["slots"]) for m in messages] == [(0, 100), (100, 100), (200, 50)]
    idle_calls = sum(len(decision["idle"]) for decision in read_log(log, "decision"))
    assert sum(sum(m["idle_s"]) for m in messages) == pytest.approx(idle_calls * 0.01)
    assert idle_calls > 500
