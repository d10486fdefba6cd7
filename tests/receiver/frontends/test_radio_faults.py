"""Faults of the stream, on the virtual tuner and the virtual sampler."""

import itertools

import pytest

from receiver import Health, RunError, Status
from receiver.frontends.soapy import reader
from tests.support import receive
from tests.virtual_support import SAMPLER, assert_safe, calibrated, source

pytestmark = pytest.mark.usefixtures("virtual_radio")


@pytest.fixture(params=["tuner", "sampler"])
def rig(request, tmp_path):
    """Options for a run with these further arguments."""
    if request.param == "tuner":
        # Given a reference, it does not tune aside, so faults strike the run and not its start.
        options = {"channels": 32, "rate": "3.2M", "snapshots": 1024, "reference_floor": -40}
        return lambda more: {"source": source(tmp_path, more), **options}
    options = calibrated(tmp_path)
    return lambda more: {"source": source(tmp_path, f"{SAMPLER},{more}"), **options}


@pytest.mark.parametrize(
    "fault", ["short=53", "timeouts=3", "overflow=0.2", "gap=0.2", "overflow=0.2,stamps=0"]
)
def test_a_stream_fault_gives_no_false_idle(rig, fault):
    decisions, receiver = receive(slots=200, **rig(fault))
    assert_safe(decisions)
    loses = fault.startswith(("overflow", "gap"))
    assert (receiver.summary.lost_samples > 0) == loses
    assert any(decision.status is Status.LOST_SAMPLES for decision in decisions) == loses


@pytest.mark.parametrize("arguments", ["", f"{SAMPLER},errors=0"])
def test_clipping_allows_no_idle_call(tmp_path, arguments):
    options = {"frontend": "mixer"} if arguments else {"channels": 32}
    decisions, _ = receive(source=source(tmp_path, arguments), gain=80, slots=40, **options)
    assert {decision.status for decision in decisions} == {Status.CLIPPED}
    assert not any(decision.idle for decision in decisions)


class Healths(list):
    def send(self, message, encoded):
        if isinstance(message, Health):
            self.append(message.device)


def test_a_radio_that_comes_back_keeps_what_was_learned(rig):
    states = Healths()
    decisions, receiver = receive(slots=280, sinks=[states], **rig("unplug=2.5,replug=0.7"))
    assert [state for state, _ in itertools.groupby(states)][-2:] == ["reconnecting", "streaming"]
    lost = [decision.status for decision in decisions].index(Status.LOST_SAMPLES)
    assert decisions[lost + 1].offset_s - decisions[lost - 1].offset_s > 0.7
    assert any(decision.idle for decision in decisions[lost + 1 : lost + 3])
    assert receiver.summary.ended == "slots"
    assert_safe(decisions)


@pytest.mark.parametrize("fault", ["unplug=0.1", "stall=0"])
def test_a_radio_that_stays_away_ends_the_run(rig, fault, monkeypatch):
    options, states = rig(fault), Healths()
    monkeypatch.setattr(reader, "SILENCE_S", 0.2)
    with pytest.raises(RunError, match=r"gave up after --reconnect 0\.6"):
        receive(reconnect=0.6, sinks=[states], **options)
    assert states[-2:] == ["reconnecting", "lost"]
