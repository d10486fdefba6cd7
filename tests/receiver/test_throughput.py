"""The default receiver from end to end: short forms of the benchmarks' checks."""

import itertools
import shutil

import numpy as np
import pytest

from benchmarks.faint import misses
from benchmarks.safety import play
from channel_emulator import IMPAIRMENTS
from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import render_iq
from tests.support import RECORDINGS, receive, receive_iq

SURVEYS = RECORDINGS.parent / "surveys"
CASE_1 = {"p00": 0.82, "p10": 0.42}


def second_half(decisions):
    return np.mean([len(set(d.idle) - set(d.truth)) for d in decisions[len(decisions) // 2 :]])


@pytest.mark.parametrize(
    ("options", "paper", "times"),
    [
        ({"channels": 128, "min_snr": 5}, 16.80, 3.8),
        ({"branches": 4, "min_snr": 5}, 8.37, 2.9),
        ({"channels": 128}, 16.80, 2.1),
        ({"channels": 128} | CASE_1, 9.12, 2.1),
        ({"branches": 4}, 8.37, 1.9),
        ({"branches": 4} | CASE_1, 4.59, 1.9),
        ({"channels": 128, "snr": "0:40"}, 16.80, 1.5),
        ({"branches": 4, "snr": "0:40"}, 8.37, 1.5),
    ],
)
def test_with_noise_it_beats_the_noiseless_paper(options, paper, times):
    decisions, receiver = receive(slots=700, **options)
    assert second_half(decisions) > times * paper
    assert receiver.summary.score.false_idle_rate < 0.003


def assert_safe(cell, slots, seeds):
    windows = np.sum([play(cell, "myopic", slots, seed)[1] for seed in range(seeds)], axis=0)
    for wrong, idle, busy in windows:
        assert wrong <= min(0.01 * idle, 0.05 * busy)
    return windows[0, 1]


@pytest.mark.parametrize("branches", [1, 4, 16])
@pytest.mark.parametrize(("snr", "snapshots"), [("0:0", 1024), ("0:60", 128), ("5:20", 16)])
@pytest.mark.parametrize("occupancy", [0.05, 0.5, "jump"])
def test_idle_calls_are_safe_from_the_first_slot_and_after_a_jump(
    occupancy, snr, snapshots, branches
):
    assert (
        assert_safe((occupancy, snr, snapshots, branches, None), 260 if snapshots > 16 else 1500, 2)
        > 0
    )


@pytest.mark.parametrize(
    ("snr", "snapshots", "branches"),
    [("60:60", 128, 1), ("0:0", 2048, 1), ("0:0", 16, 16), ("0:0", 256, 16)],
)
def test_a_band_full_of_equal_signals_does_not_pass_for_a_floor(snr, snapshots, branches):
    assert_safe((0.95, snr, snapshots, branches, None), 300, 6)


@pytest.mark.parametrize("name", [*IMPAIRMENTS, "all"])
def test_each_impairment_is_safe_and_costs_no_more_than_not_mixing(name):
    cell = (0.2, "0:30", 256, 4, name)
    ours, ((wrong, idle, busy), *_), _ = play(cell, "myopic", 600, 0)
    assert wrong <= min(0.01 * idle, 0.05 * busy)
    assert ours > 0.9 * play(cell, "k-arm", 600, 0)[0] > 1


@pytest.mark.parametrize(("snr", "least"), [("0:0", 0.6), ("0:20", 0)])
def test_probabilities_are_honest_at_the_weakest_snr_and_err_high_above_it(snr, least):
    count, claimed, busy = play((0.2, snr, 256, 4, None), "myopic", 2000, 0)[2]
    margin = 3 * np.sqrt(claimed * (1 - claimed / count) + 1)
    assert (busy < 1.2 * claimed + margin).all()
    assert (busy > least * claimed - margin).all()


def test_mixing_is_given_up_where_it_does_not_pay():
    decisions, _ = receive(channels=32, branches=16, snr=60, p00=0.525, p10=0.025, slots=600)
    assert np.mean([len(d.sensed) > 16 for d in decisions[300:]]) < 0.2


def test_it_retreats_soon_after_a_jump():
    decisions, _ = receive(branches=4, p00=0.975, p10=0.475, jump="200:0.9", slots=260)
    assert len(decisions[199].sensed) > 30
    assert np.mean([len(d.sensed) for d in decisions[230:]]) < 7


def test_the_budget_alone_sets_the_effort_and_a_seed_repeats():
    def calls(**options):
        return [(d.sensed, d.idle) for d in receive(channels=128, slots=120, **options)[0]]

    assert calls() == calls() != calls(sweeps=2)
    assert max(len(sensed) for sensed, _ in calls(max_mixed=20)) == 20
    assert max(len(sensed) for sensed, _ in calls(slot_time="100us")) > 40


@pytest.mark.parametrize(("channels", "branches", "count"), [(128, 8, 26), (64, 4, 64)])
@pytest.mark.parametrize("options", [{}, {"min_snr": 5}, {"dwells": 2}])
def test_channels_that_turn_faint_keep_the_guarantee(channels, branches, count, options):
    missed, sensed = misses(channels, branches, count, 1, **options)
    assert sensed > 100
    assert missed <= 0.1 * sensed


def test_min_snr_sets_what_counts_as_busy():
    def calls_on_busy(snr, min_snr):
        decisions, _ = receive(channels=16, branches=16, snr=snr, min_snr=min_snr, slots=200)
        pairs = [(c in d.busy, c in d.idle) for d in decisions[50:] for c in d.truth]
        return np.mean(pairs, axis=0).round(1).tolist()

    assert receive(snr="0:0", min_snr=10, slots=200)[1].summary.busy_per_slot < 0.01
    assert calls_on_busy("5:5", 10) == [0, 1]
    assert calls_on_busy("10:10", 10) == [1, 0]
    assert calls_on_busy("-3:-3", -3) in ([1, 0], [0.9, 0])


@pytest.mark.parametrize("min_snr", [0, -6.6])
def test_direct_detection_is_within_a_decibel_of_the_ideal(min_snr):
    """The ideal energy detector reaches Pd 0.9 at Pfa 0.1 by -7.6 dB with 256 samples."""
    options = {"channels": 32, "branches": 32, "snapshots": 256, "snr": -6.6, "min_snr": min_snr}
    decisions = receive(slots=600, **options)[0][200:]
    busy = np.array([np.isin(d.sensed, d.truth) for d in decisions])
    excess_db = np.array([np.subtract(d.power_db, d.noise_db) for d in decisions])
    assert (excess_db[busy] > np.quantile(excess_db[~busy], 0.9)).mean() >= 0.9
    assert np.mean([d.status == "ok" for d in decisions]) > 0.9


@pytest.mark.skipif(not SURVEYS.is_dir(), reason="needs the real surveys; set MABCSS_DATA")
@pytest.mark.parametrize(
    ("name", "option", "least"),
    [
        ("real_data_trace.csv", {"idle_value": 1}, 3.25),
        ("rf0XX_2019-10-10-0230.rtl_power.csv.gz", {"threshold": -99.5}, 103),
    ],
)
def test_real_traces_are_learned(name, option, least):
    _, receiver = receive(source=SURVEYS / name, noiseless=True, gamma=2, branches=4, **option)
    assert receiver.summary.score.throughput >= least


@pytest.mark.parametrize(
    "options",
    [
        {"snapshots": 64, "snr": 0},
        {"snr": -7, "min_snr": -7},
        {"snr": 10, "slot_time": "1s"},
    ],
)
def test_a_crowd_of_equal_signals_never_becomes_the_floor(options):
    _, receiver = receive(channels=32, p00=0.975, p10=0.475, jump="200:0.95", slots=2000, **options)
    assert receiver.summary.score.throughput > 0
    assert receiver.summary.score.false_idle_rate < 0.005


def test_a_model_of_loud_signals_does_not_hide_weak_ones(tmp_path):
    receive(channels=128, snr="20:40", slots=300, model=tmp_path / "loud")
    counts = []
    for seed in range(4):
        model = shutil.copy(tmp_path / "loud", tmp_path / "copy")
        decisions, _ = receive(channels=128, snr=0, slots=40, model=model, seed=seed)
        counts += [
            [len(set(d.truth) & set(c)) for c in (d.idle, d.sensed)] for d in decisions if d.idle
        ]
    wrong, busy = np.sum(counts, axis=0)
    assert wrong < 0.03 * busy


def test_signals_that_turn_weak_within_a_run_are_noticed(tmp_path, rng):
    occupancy = MarkovOccupancy(Scene(64, snr_db=(20, 30)), rng)
    snr = np.array([occupancy.advance() for _ in range(400)])
    snr[300:] = snr[300:] > 0
    iq = np.concatenate([render_iq(row, 128, rng) for row in snr])
    late = receive_iq(tmp_path, iq, channels=64, branches=4)[300:]
    assert sum(snr[d.slot, d.idle].sum() for d in late) <= 0.01 * sum(len(d.idle) for d in late)


@pytest.mark.parametrize("name", ["floor", "wide", "gain"])
@pytest.mark.parametrize("snr", ["0:0", "10:10"])
def test_equal_signals_that_fill_an_impaired_band_are_not_its_floor(name, snr):
    assert assert_safe((0.95, snr, 256, 8, name), 500, 4) > 0


@pytest.mark.parametrize("path", ["channels", "band"])
@pytest.mark.parametrize(
    ("occupancy", "name"), [(0.95, "floor"), (0.2, "all"), (0.5, "wide"), ("jump", "bursts")]
)
def test_rendered_worlds_are_safe(path, occupancy, name):
    assert assert_safe((occupancy, "0:20", 256, path, name), 230, 1) > 0


def test_a_receiver_that_cannot_judge_says_so_and_recovers():
    decisions, receiver = receive(impair="all", slots=2000)
    silent = [
        len(list(same)) for mute, same in itertools.groupby(not d.idle for d in decisions) if mute
    ]
    assert max(silent) < 100
    assert receiver.summary.statuses["calibrating"] > 0


@pytest.mark.parametrize("seed", range(5))
def test_a_tilt_that_is_met_window_by_window_is_not_taken_for_a_change_of_gain(seed):
    decisions, _ = receive(window=8, impair="floor", slots=100, seed=seed)
    calls = [c in d.truth for d in decisions for c in d.busy]
    assert np.mean(calls) > 0.97
