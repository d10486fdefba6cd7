"""What the receivers' calls add up to."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from receiver import Decision, Run, Status
from tests.fusion_support import EPOCH_NS, decide, describe

MS = 10**6
RECEIVERS = st.tuples(
    st.integers(1, 5),  # Channels
    st.sampled_from([2, 3, 4, 8]),  # Their width in kHz
    st.integers(0, 12),  # The band's lower edge in kHz
    st.sampled_from([4, 6, 10]),  # The slot in ms
    st.integers(0, 15),  # The start in ms
    st.integers(1, 12),  # Slots
)


@given(st.lists(RECEIVERS, min_size=2, max_size=4), st.integers(0, 1), st.integers(0, 999))
def test_calls_match_a_plain_reference_on_a_grid_of_1_ms_by_1_khz(fuse, shapes, missing, seed):
    rng, logs, grids = np.random.default_rng(seed), [], []
    for number, (channels, width, low, slot_ms, start_ms, slots) in enumerate(shapes):
        run = describe(f"r{number}", channels, slot_ms / 1e3, 1e6 + low * 1e3, width * 1e3,
                       widths_hz=[width * 1e3] * channels)  # fmt: skip
        grid = np.full((160, 60), "outside")
        grid[:, low : low + channels * width] = "none"
        logs.append([run])
        for slot in range(slots):
            if slot and rng.random() < 0.1:
                continue
            states = rng.choice(["idle", "busy", "doubt", "none"], channels, p=[0.85, *[0.05] * 3])
            busy, doubt, none = (
                np.flatnonzero(states == s).tolist() for s in ("busy", "doubt", "none")
            )
            logs[-1].append(decide(run, slot, busy, EPOCH_NS + start_ms * MS, doubt, none))
            at = start_ms + slot * slot_ms
            grid[at : at + slot_ms, low : low + channels * width] = states.repeat(width)
        grids.append(grid)
    fused = fuse(*logs, missing=missing)
    run, shown_busy = fused.of(Run)[0], np.zeros((160, 60), bool)
    spans = [
        slice(round((f - w / 2 - 1e6) / 1e3), round((f + w / 2 - 1e6) / 1e3))
        for f, w in zip(run.frequencies_hz, run.widths_hz, strict=True)
    ]
    heard = np.flatnonzero((np.array(grids) != "outside").any(axis=(0, 1)))
    assert [khz for span in spans for khz in range(60)[span]] == heard.tolist()
    for decision in fused.of(Decision):
        start = (decision.time_ns - EPOCH_NS) // MS
        time = slice(start, start + round(decision.duration_s * 1e3))
        for channel, span in enumerate(spans):
            said = [set(grid[time, span].flat) for grid in grids]
            anyone = set().union(*said)
            lacking = sum("none" in words for words in said)
            idle = {"idle"} in said and lacking <= missing and not anyone & {"busy", "doubt"}
            assert (channel in decision.idle) == idle
            assert (channel in decision.busy) == ("busy" in anyone)
            shown_busy[time, span] |= channel in decision.busy
        assert set(decision.granted) <= set(decision.idle) <= set(decision.sensed)
    # No busy call falls between two fused slots.
    for log, grid in zip(logs, grids, strict=True):
        for decision in (decision for decision in log[1:] if decision.busy):
            start = (decision.time_ns - EPOCH_NS) // MS
            time = slice(start, start + round(decision.duration_s * 1e3))
            assert shown_busy[time][:, grid[start] == "busy"].any(axis=0).all()


def test_one_receiver_comes_through_unchanged_with_its_gaps(fuse):
    run = describe("a")
    decisions = [
        decide(run, slot, [slot % 4], EPOCH_NS + slot * 3 * MS, offset_s=slot * 0.013)
        for slot in range(9)
    ]
    fields = ("time_ns", "idle", "busy", "p_busy", "power_db", "belief", "granted", "p_collision")
    for ours, theirs in zip(fuse([run, *decisions]).of(Decision), decisions, strict=True):
        assert [getattr(ours, name) for name in fields] == [getattr(theirs, n) for n in fields]


def pair(fuse, first=(), second=(), **options):
    a, b = describe("a"), describe("b")
    logs = [a, decide(a, 0, **dict(first))], [b, decide(b, 0, **dict(second))]
    return fuse(*logs, **options).of(Decision)[0]


def test_chances_of_a_signal_add_up(fuse):
    risky = {"p_busy": [0.001, 0.004, 0.006, 0.009]}
    decision = pair(fuse, risky, risky)
    assert (decision.p_busy, decision.idle) == ([0.002, 0.008, 0.012, 0.018], [0, 1])


def test_a_grant_needs_every_receivers_and_their_risks_add_up(fuse):
    first = {"granted": [3, 1, 0, 2], "p_collision": [0.001, 0.002, 0.003, 0.006]}
    decision = pair(fuse, first, {"granted": [0, 1, 2], "p_collision": [0.001, 0.005, 0.006]})
    assert (decision.granted, decision.p_collision) == ([0, 1], [0.004, 0.007])


def test_a_grant_lasts_no_longer_than_any_receivers_and_rests_on_its_last_slot(fuse):
    a, b = describe("a", grant_s=0.05), describe("b", grant_s=0.02)
    later = [
        decide(b, s, start_ns=EPOCH_NS - 5 * MS, granted=[s], p_collision=[0.0]) for s in (0, 1)
    ]
    fused = fuse([a, decide(a, 0)], [b, *later])
    assert fused.of(Run)[0].grant_s == 0.02
    assert [d.granted for d in fused.of(Decision) if d.time_ns == EPOCH_NS] == [[1]]


@pytest.mark.parametrize(
    ("status", "idle"), [(Status.CLIPPED, []), (Status.LOST_SAMPLES, [0, 1, 2, 3])]
)
def test_only_a_receiver_without_data_may_be_passed_over(fuse, status, idle):
    troubled = {"unknown": range(4), "status": status}
    assert pair(fuse, (), troubled, missing=1).idle == idle
    assert (pair(fuse, (), troubled).idle, pair(fuse, (), troubled).status) == ([], status)


def test_levels_are_the_best_snr_over_the_first_receivers_floor(fuse):
    loud = {"busy": [1], "power_db": [-9.0, -4.0, None, -10.0], "noise_db": [-10.0] * 4}
    decision = pair(fuse, {"busy": [1]}, loud)
    assert decision.power_db == [-49.56, -30.12, -50.34, -50.34]
    assert decision.noise_db == [-50.56] * 4


def test_the_space_between_narrow_channels_is_not_covered(fuse):
    wide, narrow = describe("a", 2), describe("b", 2, widths_hz=[500.0, 500.0])
    fused = fuse(
        [wide, decide(wide, 0, [0])], [narrow, decide(narrow, 0), decide(narrow, 1)], missing=1
    )
    widths_hz = fused.of(Run)[0].widths_hz
    assert widths_hz == [250, 500, 250, 250, 500, 250]
    assert [d.idle for d in fused.of(Decision)] == [[3, 4, 5], [1, 4]]


def test_a_chosen_slot_is_idle_only_if_all_of_it_was(fuse):
    run = describe("a")
    log = [run, *(decide(run, slot, [0] * (slot == 3)) for slot in range(10))]
    decisions = fuse(log, slot_time="40ms").of(Decision)
    assert [d.idle for d in decisions] == [[1, 2, 3], [0, 1, 2, 3], []]


def test_a_day_between_runs_is_skipped_and_a_new_band_is_a_new_run(fuse):
    runs = [describe("a"), describe("b"), describe("c", 6)]
    days = itertools.count(EPOCH_NS, 86400 * 10**9)
    fused = fuse([m for run, day in zip(runs, days) for m in (run, decide(run, 0, start_ns=day))])  # noqa: B905
    assert [run.channels for run in fused.of(Run)] == [4, 6]
    assert [(d.slot, d.offset_s) for d in fused.of(Decision)] == [(0, 0), (1, 86400), (0, 0)]


@pytest.mark.parametrize(
    "damage", [{"idle": [9]}, {"idle": [-1]}, {"p_busy": [0.0] * 3}, {"duration_s": 0.0}]
)
def test_a_decision_that_makes_no_sense_is_missing(fuse, caplog, damage):
    a, b = describe("a"), describe("b")
    calls = [decide(b, 0), structs.replace(decide(b, 1), **damage), decide(b, 2)]
    fused = fuse([a, *(decide(a, slot) for slot in range(3))], [b, *calls])
    assert [len(d.idle) for d in fused.of(Decision)] == [4, 0, 4]
    assert "b.jsonl has messages that cannot be read" in caplog.text


def test_a_logged_receiver_is_missing_from_its_band_until_it_begins_on_another(fuse):
    wide, low, high = describe("w", 8), describe("low"), describe("high", low_hz=100e6 + 4e3)
    moving = [low, *(decide(low, slot, [1], EPOCH_NS + 5 * MS) for slot in range(3))]
    moving += [high, *(decide(high, slot) for slot in range(20, 30))]
    fused = fuse([wide, *(decide(wide, slot) for slot in range(30))], moving).of(Decision)
    assert [decision.busy for decision in fused[:5]] == [[1], [1], [1], [1], []]
    assert [decision.idle for decision in fused[3:20]] == [[4, 5, 6, 7]] * 17
    assert [decision.idle for decision in fused[20:]] == [list(range(8))] * 10


def test_a_run_without_decisions_is_passed_over(fuse):
    stopped, a, b = (describe(name, clock="offset") for name in ("stopped", "a", "b"))
    fused = fuse([stopped, a, decide(a, 0, [1])], [b, decide(b, 0)]).of(Decision)
    assert [(decision.busy, decision.idle) for decision in fused] == [([1], [0, 2, 3])]


def test_logs_that_were_copied_and_then_added_to_are_different_receivers(fuse, caplog):
    trial, a, b = map(describe, ("trial", "a", "b"))
    copied = [trial, decide(trial, 0)]
    logs = [[*copied, run, *(decide(run, slot, busy) for slot in range(5, 9))]
            for run, busy in ((a, []), (b, [1]))]  # fmt: skip
    fused = fuse(*logs).of(Decision)
    assert [(each.busy, each.idle) for each in fused[1:]] == [([1], [0, 2, 3])] * 4
    assert "may be one receiver" in caplog.text
