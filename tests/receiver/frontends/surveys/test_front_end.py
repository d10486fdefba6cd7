"""A survey as the world of a run, a comparison and an episode."""

import gymnasium
import numpy as np
import pytest

from receiver import InputError
from receiver.cli.wording import run_lines
from receiver.experiments.comparison import compare
from receiver.experiments.grid import grid
from receiver.workers import Workers
from tests.receiver.frontends.surveys.support import (
    BUSY,
    log,
    table,
)
from tests.support import receive


def test_decisions_carry_the_logs_times_and_truth(save):
    path = save(log(time=lambda sweep, place: ("40.25", "42.25", "44.75")[sweep]))
    decisions, receiver = receive(source=path, noiseless=True, gamma=2, branches=4, fast=False)
    assert [d.time_ns - 10**18 for d in decisions] == [250_000_000, 2_250_000_000, 4_750_000_000]
    assert [d.truth for d in decisions] == [row.nonzero()[0].tolist() for row in BUSY]
    assert (decisions[0].duration_s, receiver.run.slots, receiver.settings.channels) == (
        2.25,
        3,
        16,
    )
    decisions, _ = receive(source=path, slot_time="1ms")
    assert [d.offset_s for d in decisions] == pytest.approx([0, 0.001, 0.002])


def test_sizes_are_checked_against_the_files_channels(save):
    path = save(table(np.tile(BUSY, 7)))
    assert receive(source=path, idle_value=0, branches=112)[1].run.branches == 112
    assert receive(source=path, idle_value=0, channels=64)[1].run.channels == 64
    with pytest.raises(InputError, match="exceeds --channels 112"):
        receive(source=path, idle_value=0, branches=113)


def test_compare_runs_on_the_whole_survey(save):
    options = {"source": save(table(np.tile(BUSY, (400, 1)))), "idle_value": 0, "noiseless": True}
    cells = grid({"policy": ["k-arm"], "branches": ["16"]}, None, options)
    (row,) = compare(cells, 2, Workers(1, None))
    assert (row["N"], cells[0].slots) == (16, None)
    assert (row["occupancy"], row["throughput"]) == pytest.approx((10 / 48, 38 / 3), abs=1e-5)
    with pytest.raises(InputError, match="own occupancy"):
        grid({"occupancy": ["0.1"]}, None, options)


def test_an_episode_ends_with_the_survey(save):
    name = "receiver.environment:mabcss/Sensing-v0"
    with gymnasium.make(name, source=save(log()), noiseless=True, branches=16) as env:
        for _ in range(2):
            assert env.reset(seed=0)[0].shape == (16,)
            steps = [env.step(np.ones(16, np.int8)) for _ in BUSY]
            assert [(s[1], s[3]) for s in steps] == [(12, False), (13, False), (13, True)]


def test_compare_reports_the_occupancy_of_each_grouping(save):
    options = {"source": save(log()), "noiseless": True, "branches": 4}
    cells = grid({"policy": ["k-arm", "sweep"], "channels": ["16", "8"]}, None, options)
    found = [row["occupancy"] for row in compare(cells, 2, Workers(1))]
    assert found == pytest.approx([10 / 48, 10 / 24] * 2, abs=1e-5)


def test_episodes_do_not_parse_the_survey_again(save, monkeypatch):
    with gymnasium.make("receiver.environment:mabcss/Sensing-v0", source=save(log())) as env:
        env.reset()
        monkeypatch.delattr("receiver.frontends.surveys.replay.read_survey")
        env.reset()
        assert env.step(np.ones(16, np.int8))[4]["truth"] == [0, 5, 10, 15]


def test_by_default_every_bin_is_decided_from_its_own_level(save):
    levels = np.array([[-98.5, -60.25, np.nan], [-55.0, -99.0, -97.75]] * 20)
    path = save("\n".join(",".join(map(str, row)) for row in levels) + "\n")
    decisions, receiver = receive(source=path)
    assert [(d.idle, d.busy) for d in decisions] == [([0], [1]), ([1, 2], [0])] * 20
    assert [d.power_db for d in decisions[:2]] == [[-98.5, -60.25, None], [-55.0, -99.0, -97.75]]
    assert (decisions[0].truth, receiver.run.emulated, receiver.run.branches) == (None, False, 3)
    # The sweeps without a level do not teach that the third channel is busy.
    assert decisions[-1].belief[2] > 0.5


@pytest.mark.parametrize(
    "option", [{"branches": 8}, {"noiseless": True}, {"snr": "5:20"}, {"frontend": "emulator"}]
)
def test_an_option_of_the_emulator_replays_it_and_says_so(save, option):
    decisions, receiver = receive(source=save(log()), **option)
    assert (receiver.run.branches, decisions[0].truth) == (8, [0, 5, 10, 15])
    assert ", emulated: " in run_lines(receiver.run)[0]
    with pytest.raises(InputError, match="through the emulator"):
        receive(source=save(log()), frontend="survey", branches=4)
