"""--window: hopping on the emulator and on surveys."""

import itertools

import numpy as np
import pytest

from policy.interfaces import Plan
from receiver import InputError, RunError
from receiver.cli.wording import summary_lines
from receiver.experiments.grid import grid
from tests.support import RECORDINGS, receive

EMBERS = RECORDINGS.with_name("surveys") / "rf0XX_2019-10-10-0230.rtl_power.csv.gz"


def longest_gap(decisions, channels):
    visits = [[d.slot for d in decisions if c in d.sensed] for c in range(channels)]
    return max(np.diff([0, *slots, decisions[-1].slot]).max() for slots in visits)


@pytest.mark.parametrize("policy", ["myopic", "watch", "sweep", "random"])
@pytest.mark.parametrize("world", [{}, {"noiseless": True}, {"impair": "floor,wide,varied"}])
def test_only_adjacent_channels_are_sensed_and_safely(policy, world):
    decisions, receiver = receive(channels=30, window=7, policy=policy, slots=300, **world)
    assert all(d.sensed == list(range(d.sensed[0], d.sensed[0] + 7)) for d in decisions)
    assert receiver.summary.score.false_idle_rate <= 0.01
    assert receiver.summary.score.throughput > 2
    assert receiver.summary.longest_gap_slots == longest_gap(decisions, 30)


@pytest.mark.parametrize("retune", ["0", "25ms"])
def test_the_revisit_time_holds_whatever_a_retune_costs(retune):
    options = {"channels": 20, "window": 4, "p00": [0.5] * 4 + [0.999] * 16, "slots": 500}
    _, receiver = receive(policy="watch", revisit="0.4s", retune=retune, **options)
    assert 0.1 < receiver.summary.longest_gap_s <= 0.4 + 1e-9
    assert "between visits" in "".join(summary_lines(receiver.summary))


def test_a_retune_takes_time_and_staying_takes_none():
    decisions, _ = receive(channels=20, window=4, retune="25ms", slots=200)
    moved = [a.sensed != b.sensed for a, b in itertools.pairwise(decisions)]
    assert 0 < sum(moved) < 199
    assert np.diff([d.offset_s for d in decisions]) == pytest.approx(np.where(moved, 0.04, 0.01))


def test_watch_is_not_drawn_to_channels_without_data(tmp_path):
    rows = [f"nan,nan,nan,0,0,0,0,0,{slot // 5 % 2}" for slot in range(300)]
    (tmp_path / "a.csv").write_text("\n".join(["a,b,c,d,e,f,g,h,i", *rows]))
    decisions, _ = receive(source=tmp_path / "a.csv", idle_value=0, window=3, policy="watch")
    assert np.mean([8 in d.sensed for d in decisions]) > 0.7
    assert not any({0, 1, 2} & {*d.idle, *d.busy} for d in decisions)


def test_watch_without_a_window_puts_its_branches_on_the_busiest_channels():
    p00 = [0.3 if channel in (3, 11) else 0.999 for channel in range(16)]
    decisions, receiver = receive(channels=16, branches=2, policy="watch", p00=p00, slots=600)
    assert np.mean([d.sensed == [3, 11] for d in decisions[200:]]) > 0.7
    assert receiver.summary.longest_gap_slots <= 8 * 8


@pytest.mark.skipif(not EMBERS.exists(), reason="needs the shared data")
def test_watch_sees_six_times_the_satellites_that_sweep_does():
    seen = {}
    for policy in ("watch", "sweep"):
        decisions, receiver = receive(source=EMBERS, threshold=-99.5, window=7, policy=policy)
        seen[policy] = sum(len({*d.busy} & {*d.truth}) for d in decisions)
        assert receiver.summary.longest_gap_slots == {"watch": 128, "sweep": 16}[policy]
    assert seen["watch"] >= 6 * seen["sweep"] > 0


def test_an_own_policy_gets_the_window_that_holds_most_of_its_channels():
    class Mine:
        def __init__(self, problem):
            assert problem.windows.widest == 3

        def plan(self, outlook):
            return [0, 6, 8]

    assert receive(channels=10, window=3, policy=Mine, slots=2)[0][1].sensed == [6, 7, 8]
    Mine.plan = lambda *_: Plan(np.arange(4), np.eye(3, 4) + 1)
    with pytest.raises(RunError, match="mixture"):
        receive(channels=10, window=3, policy=Mine, slots=2)


def test_compare_defaults_to_the_policies_that_hop():
    cells = grid({}, None, {"window": 7, "band": "srd868", "revisit": "1"})
    assert [(c.policy, c.channels) for c in cells] == [("myopic", 70), ("watch", 70), ("sweep", 70)]
    assert [c.revisit for c in cells] == [1, 1, None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": 65}, "exceeds the 64 channels"),
        ({"window": 4, "policy": "paper"}, "choose from myopic, watch"),
        ({"window": 4, "branches": 2}, "drop --branches"),
        ({"window": 4, "dwells": 2}, "one dwell"),
        ({"window": 4, "source": "a.cu8"}, "emulator or a survey"),
        ({"window": 4, "revisit": "0.1"}, "one sweep of the band, which takes 0.16s"),
        ({"window": 4, "revisit": "1", "policy": "sweep"}, "needs --policy watch"),
        ({"retune": "1ms"}, "cost of a hop"),
        ({"frontend": "hopping"}, "needs --band"),
        ({"source": ["a.cu8", "b.cu8"]}, "only for soapy"),
        ({"source": ["soapy:driver=a", "soapy:driver=b"]}, "can only hop"),
        ({"source": ["soapy:driver=a"] * 2, "band": "fm"}, "twice"),
    ],
)
def test_what_cannot_hop_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        receive(slots=1, **options)


@pytest.mark.parametrize("policy", ["myopic", "watch", "sweep"])
def test_a_window_that_one_weak_transmitter_always_fills_is_not_noise(tmp_path, policy):
    (tmp_path / "a.csv").write_text((",".join("1" * 10 + "0" * 18) + "\n") * 200)
    options = {"idle_value": 0, "window": 7, "snr": "0:0", "policy": policy}
    decisions, _ = receive(source=tmp_path / "a.csv", **options)
    assert {c for d in decisions for c in d.idle} == set(range(10, 28))
