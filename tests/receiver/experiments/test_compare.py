import signal
import subprocess
import time

import numpy as np
import pytest
from distributed import LocalCluster

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import render_iq
from receiver import InputError
from receiver.experiments.comparison import compare
from receiver.experiments.grid import grid
from receiver.workers import Workers
from tests.support import MABCSS, free_endpoint, mabcss, read_csv, receive

SLOW_POLICY = """
import os, time
class Slow:
    def __init__(self, problem): pass
    def plan(self, outlook):
        open("started", "w").close()
        time.sleep(60)
"""
GRID = [
    "--policy",
    "myopic,k-arm",
    "--channels",
    16,
    "--branches",
    "2,4",
    "--occupancy",
    "0.1,0.3",
    "--slots",
    60,
    "--trials",
    3,
]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    return folder, mabcss("compare", *GRID, "--out", folder, "--jobs", 2, check=True)


def test_a_row_is_the_mean_of_ordinary_runs(local):
    folder, result = local
    rows = read_csv(folder / "compare.csv")
    assert len(rows) == 8
    row = next(r for r in rows if (r["policy"], r["K"], r["occupancy"]) == ("myopic", 4, 0.3))
    runs = [
        receive(channels=16, branches=4, p00=0.85, p10=0.35, slots=60, seed=seed)
        for seed in range(3)
    ]
    throughputs = [receiver.summary.score.throughput for _, receiver in runs]
    assert row["throughput"] == pytest.approx(np.mean(throughputs))
    assert row["throughput_ci95"] == pytest.approx(
        4.303 * np.std(throughputs, ddof=1) / 3**0.5, rel=1e-3
    )
    assert f"{row['throughput']:.2f} ± {row['throughput_ci95']:.2f}" in result.stdout
    assert "100%" in result.stderr
    assert (folder / "compare.png").read_bytes().startswith(b"\x89PNG")


def test_one_process_and_a_dask_cluster_give_the_same_numbers(local, tmp_path):
    expected = (local[0] / "compare.csv").read_text()
    mabcss("compare", *GRID, "--out", tmp_path / "one", "--jobs", 1, check=True)
    assert (tmp_path / "one" / "compare.csv").read_text() == expected
    with LocalCluster(
        host="127.0.0.1",
        n_workers=1,
        threads_per_worker=2,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        mabcss("compare", *GRID, "--out", tmp_path, "--dask", cluster.scheduler_address, check=True)
        assert cluster.scheduler.n_tasks > 0
    assert (tmp_path / "compare.csv").read_text() == expected


def test_an_absent_scheduler_is_a_short_error(tmp_path):
    result = mabcss("compare", *GRID, "--out", tmp_path, "--dask", free_endpoint())
    assert result.returncode == 2
    assert result.stderr.startswith("mabcss: no Dask scheduler")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_workers_too(tmp_path, stop):
    (tmp_path / "slow.py").write_text(SLOW_POLICY)
    command = [MABCSS, "compare", "--policy", "slow:Slow", "--jobs", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.1)
        process.send_signal(stop)
        # The pipe closes only once every worker that inherited it is gone.
        assert "interrupted" in process.communicate(timeout=30)[1]
    assert process.returncode == 1


def test_a_worker_that_dies_is_a_short_error(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_POLICY.replace("time.sleep(60)", "os._exit(1)"))
    result = mabcss("compare", "--policy", "slow:Slow", "--jobs", 2, cwd=tmp_path)
    assert result.returncode == 1
    assert "a worker died" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("asked", "slots", "jobs"), [(None, 5, 1), (None, 10**9, None), (3, 5, 3)])
def test_only_a_brief_comparison_goes_without_workers(monkeypatch, asked, slots, jobs):
    def run(workers, _title, _tasks):
        raise InterruptedError(workers.jobs)

    monkeypatch.setattr(Workers, "run", run)
    receive(policy="k-arm", slots=1)
    with pytest.raises(InterruptedError) as used:
        compare(grid({"policy": ["k-arm"]}, None, {"slots": slots}), 4, Workers(asked))
    assert used.value.args == (jobs,)


def test_every_trial_starts_from_the_model_and_leaves_it_alone(tmp_path):
    model = tmp_path / "model.npz"
    options = {"channels": 16, "branches": 4, "slots": 60, "p00": 0.7, "model": model}
    with pytest.raises(InputError, match="no model"):
        grid({"policy": ["myopic"]}, None, options)
    receive(**options)
    learned = model.read_bytes()
    (row,) = compare(grid({"policy": ["myopic"]}, None, options), 3, Workers())
    assert model.read_bytes() == learned
    throughputs = []
    for seed in range(3):
        model.write_bytes(learned)
        throughputs.append(receive(seed=seed, **options)[1].summary.score.throughput)
    assert row["throughput"] == pytest.approx(np.mean(throughputs))


def test_a_files_policy_replaces_the_default_list(tmp_path):
    (tmp_path / "a.toml").write_text('policy = "sweep"')
    assert [cell.policy for cell in grid({}, tmp_path / "a.toml", {})] == ["sweep"]


def test_compared_policies_get_the_same_dwells():
    cells = grid({"policy": ["adaptive", "random"]}, None, {"rollout": "8"})
    assert [(cell.dwells, cell.rollout) for cell in cells] == [(4, 8), (4, 0)]


def test_a_recording_is_scored_against_direct_detection(tmp_path, rng):
    occupancy = MarkovOccupancy(Scene(16, snr_db=(5, 10)), rng)
    np.concatenate([render_iq(occupancy.advance(), 256, rng) for _ in range(200)]).tofile(
        tmp_path / "a.cf32"
    )
    options = [
        "--source",
        tmp_path / "a.cf32",
        "--rate",
        "1M",
        "--channels",
        16,
        "--snapshots",
        256,
        "--branches",
        4,
    ]
    options += ["--noise-floor", 0]
    mabcss("compare", *options, "--policy", "k-arm", "--trials", 2, "--out", tmp_path, check=True)
    (row,) = read_csv(tmp_path / "compare.csv")
    assert row["throughput"] == pytest.approx(3.4, abs=0.25)
    assert row["collision_rate"] == pytest.approx(0.1, abs=0.04)
