"""Forecasts and grants through the whole loop."""

import csv
from pathlib import Path

import numpy as np
import pytest

from receiver.bus.log import read_records
from receiver.bus.messages import Decision, decode
from receiver.cli.wording import summary_lines
from receiver.errors import InputError
from receiver.experiments.comparison import compare
from receiver.settings import Settings
from receiver.workers import Workers
from tests.forecast_support import (
    SURVEYS,
    cells,
    chain_beliefs,
    grant_shares,
    log_loss_bits,
    spoiled,
    trace_of,
    world_of,
)
from tests.support import receive, receive_iq

BEACONS = {"traffic": "beacons", "channels": 16, "branches": 16}
real = pytest.mark.skipif(not SURVEYS.is_dir(), reason="needs the real surveys")


@pytest.mark.parametrize("policy", ["myopic", "paper"])
def test_grants_are_idle_channels_best_first_and_the_summary_tells_their_collisions(policy):
    options = {"traffic": "beacons,markov", "p00": 0.998, "grant_time": "25ms", "policy": policy}
    decisions, receiver = receive(**BEACONS | options, max_collision=0.02, slots=1500)
    for d in decisions:
        assert set(d.granted) <= set(d.idle)
        assert len(d.granted) == len(d.p_collision)
        assert d.p_collision == sorted(p for p in d.p_collision if p <= 0.02)
    granted, record = cells(decisions, "granted")[:-3], receiver.summary.grants
    collided = (granted & spoiled(cells(decisions, "truth"), 3)).sum() / granted.sum()
    assert 0 < collided < 0.02 == record.promised_rate
    assert record.seen_rate == pytest.approx(collided, rel=0.05)
    assert receiver.summary.score.grant_collision_rate == pytest.approx(collided)
    assert record.per_slot > 8
    assert record.grant_s == receiver.run.grant_s == pytest.approx(0.03)


def test_the_papers_world_has_nothing_to_grant_and_says_what_is_on_offer():
    decisions, receiver = receive(slots=400)
    assert not any(d.granted for d in decisions)
    assert receiver.summary.grants.least_risk == pytest.approx(0.1, abs=0.04)
    assert "least risk on offer" in "".join(summary_lines(receiver.summary))


def test_tdma_as_iq_is_granted(tmp_path):
    world, iq = world_of("tdma", 31), []
    for _ in range(2000):
        world.advance()
        iq.append(world.iq(128))
    decisions = receive_iq(tmp_path, np.concatenate(iq))
    share, collided = grant_shares(cells(decisions, "granted"), trace_of("tdma", 31, 2000))
    assert share > 0.7
    assert collided < 0.01


def test_watch_arrives_when_a_burst_is_due():
    options = {"traffic": "beacons", "channels": 32, "branches": 4, "slots": 4000}
    decisions = receive(policy="watch", **options)[0][2000:]
    # Four of 32 channels, chosen blindly, would hold an eighth of the busy cells.
    assert cells(decisions, "busy").sum() > 0.6 * cells(decisions, "truth").sum()


def test_compare_scores_the_grants_and_the_occupancy_of_the_traffic():
    options = BEACONS | {"grant_time": "20ms", "slots": 1000, "bind": "none", "fast": True}
    (row,) = compare([Settings.load(**options, seed=5)], 2, Workers(jobs=1))
    runs = [receive(**options, seed=seed)[0] for seed in (5, 6)]
    clear = [(cells(d, "granted")[:-2] & ~spoiled(cells(d, "truth"), 2)).sum() for d in runs]
    assert row["granted"] == pytest.approx(np.mean(clear) / 1000)
    assert row["granted"] > 8
    assert row["occupancy"] == pytest.approx(cells(runs[0], "truth").mean(), abs=1e-3)


@real
def test_real_wifi_is_forecast_and_granted():
    decisions, _ = receive(source=SURVEYS / "waca_wifi_32.csv.gz", idle_value=0)
    busy, belief = cells(decisions, "busy"), np.array([d.belief for d in decisions])
    share, collided = grant_shares(cells(decisions, "granted"), busy)
    # Gradient-boosted trees, trained offline, reach 5.6% and 0.458 bits.
    assert share > 0.15
    assert collided < 0.01
    assert log_loss_bits(belief, busy) < 0.44
    assert busy[np.arange(5001, 10_000), belief[5000:-1].argmax(axis=1)].mean() < 0.005


@real
def test_a_real_trace_with_little_memory_loses_nothing_to_the_chain():
    decisions, _ = receive(source=SURVEYS / "real_data_trace.csv", idle_value=1)
    busy, belief = cells(decisions, "busy"), np.array([d.belief for d in decisions])
    assert log_loss_bits(belief, busy) < 1.02 * log_loss_bits(chain_beliefs(busy), busy)


@real
@pytest.mark.parametrize(("span", "limit"), [(5, 0.05), (10, 0.05)])
def test_the_promise_holds_when_hopping_beside_a_signal_that_widens(span, limit):
    full, receiver = receive(source=(source := SURVEYS / "rfe_cumulative.csv"))
    slot_s, hit = receiver.run.slot_s, spoiled(cells(full, "busy"), span)
    options = {"window": 28, "retune": 0.99 * slot_s, "grant_time": (span - 0.5) * slot_s}
    decisions, _ = receive(source=source, max_collision=limit, **options)
    slots = np.searchsorted([d.offset_s for d in full], [d.offset_s - 1e-4 for d in decisions])
    granted, slots = cells(decisions, "granted")[slots < len(hit)], slots[slots < len(hit)]
    assert (granted & hit[slots]).sum() <= 1.25 * limit * granted.sum()


@pytest.mark.parametrize("grant_time", [None, "50ms"])
def test_a_model_brings_grants_sooner(tmp_path, grant_time):
    options = BEACONS | {"grant_time": grant_time}
    receive(**options, model=tmp_path / "m.npz", slots=1500)
    cold, warm = (receive(**options, model=m, slots=300)[1] for m in (None, tmp_path / "m.npz"))
    assert warm.summary.score.granted > 1.2 * cold.summary.score.granted
    assert warm.summary.score.grant_collision_rate < 0.01


@pytest.mark.parametrize("name", ["slot_counts", "slot_own", "slots_seen"])
@pytest.mark.parametrize("damage", [lambda a: a[1:], lambda a: a * np.nan, lambda a: -a])
def test_a_damaged_forecast_is_refused(tmp_path, name, damage):
    receive(**BEACONS, model=(path := tmp_path / "m.npz"), slots=100)
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {name: damage(arrays[name])})
    with pytest.raises(InputError, match="damaged"):
        receive(**BEACONS, model=path, slots=1)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "sqlite"])
def test_every_log_keeps_the_grants(tmp_path, suffix):
    decisions, _ = receive(**BEACONS, slots=300, log=(log := tmp_path / f"log.{suffix}"))
    logged = [m for m in map(decode, read_records(log)) if isinstance(m, Decision)]
    assert decisions[-1].granted
    assert [(d.granted, d.p_collision) for d in logged] == [
        (d.granted, d.p_collision) for d in decisions
    ]


def test_a_csv_log_without_grants_opens_whole_and_keeps_its_columns(tmp_path):
    released = Path(__file__).parents[1] / "bus" / "released" / "version1.csv"
    (log := tmp_path / "log.csv").write_bytes(released.read_bytes())
    receive(**BEACONS, slots=5, log=log)
    with log.open() as file:
        assert {len(row) for row in csv.reader(file)} == {21}
    assert [m.slot for m in map(decode, read_records(log)) if isinstance(m, Decision)] == [
        *range(6),
        *range(5),
    ]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"max_collision": 0}, "from 0.0001 to 0.5"),
        ({"grant_time": "-1ms"}, "--grant-time"),
        ({"traffic": "wifi"}, "--traffic"),
        ({"reschedule": 10}, "needs schedules"),
        ({"traffic": "tdma", "source": "scan.csv"}, "made by the emulator"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        receive(**options)
