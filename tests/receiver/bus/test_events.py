import json

import jsonschema
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from receiver import Decision, Gap, Status
from receiver.bus import messages
from receiver.bus.events import EventDetector
from tests.support import ROOT, mabcss, read_log, receive


def events_of(calls, hold):
    """One channel's calls: busy #, idle o, unknown ?."""
    detector, events = EventDetector([1e6], hold), []
    for slot, call in enumerate(calls):
        idle, busy = [0] * (call == "o"), [0] * (call == "#")
        decision = Decision(1, "a", slot, 0, 0, 1, [0], idle, busy, [0], [0], [0], [0], Status.OK)
        events += detector.follow(decision)
    return [(event.slot, event.state) for event in events]


def test_a_flickering_signal_is_one_pair_of_events():
    assert events_of("oo#o#oo#?o??oo?ooo", hold=3) == [(2, "busy"), (13, "idle")]


@given(st.text("#o?", max_size=60), st.integers(1, 5))
def test_a_channel_is_busy_while_one_of_its_last_calls_is(calls, hold):
    held = [False] + ["#" in calls[: end + 1].replace("?", "")[-hold:] for end in range(len(calls))]
    changes = [slot for slot in range(len(calls)) if held[slot] != held[slot + 1]]
    assert events_of(calls, hold) == [(s, "busy" if held[s + 1] else "idle") for s in changes]


@pytest.mark.parametrize("options", [{}, {"channels": 200, "branches": 200}])
def test_events_carry_their_slots_frequency_power_and_time(tmp_path, options):
    decisions, receiver = receive(slots=40, log=tmp_path / "a.jsonl", **options)
    events = read_log(tmp_path / "a.jsonl", "event")
    assert {event["state"] for event in events} == {"busy", "idle"}
    for event in events:
        decision, channel = decisions[event["slot"]], event["channel"]
        assert channel in getattr(decision, event["state"])
        assert event["frequency_hz"] == receiver.run.frequencies_hz[channel]
        assert event["power_db"] == decision.power_db[decision.sensed.index(channel)]
        assert event["time_ns"] == decision.time_ns
    numbers = [m["sequence"] for m in read_log(tmp_path / "a.jsonl") if "sequence" in m]
    assert numbers == list(range(40 + len(events) + 2))


def test_the_schema_fits_new_and_released_messages_and_no_others(tmp_path):
    schema = json.loads(mabcss("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    receive(slots=10, channels=8, log=tmp_path / "a.jsonl")
    (survey := tmp_path / "a.csv").write_text("-90.5,-50.5,-90.5\n" * 3)
    receive(source=survey, log=tmp_path / "a.jsonl")
    released = read_log(ROOT / "tests/receiver/bus/released/version1.jsonl")
    found = [*read_log(tmp_path / "a.jsonl"), *released, msgspec.to_builtins(Gap(1, "a", 0, 1))]
    assert {message["type"] for message in found} == set(messages.TOPICS.values())
    for message in found:
        validator.validate(message)
    for change in ({"status": "fine"}, {"idle": ["3"]}, {"type": "event"}, {"run": "=1+1"}):
        assert not validator.is_valid(released[1] | change)
