import numpy as np
import pytest

from benchmarks.reproduce import plain_throughput
from receiver.experiments import bagheri, bandit_trials, zahedi
from receiver.experiments.intervals import estimate, first_reach
from tests import reference
from tests.support import mabcss, read_csv


@pytest.mark.parametrize("cell", reference.THROUGHPUT)
def test_figure_1_matches_the_reference(cell):
    row = bagheri.throughput_row(*cell, trials=4000, seed=0)
    for column, expected in zip(
        reference.THROUGHPUT_COLUMNS, reference.THROUGHPUT[cell], strict=True
    ):
        error = row[f"{column}_ci95"] / 1.96 * np.sqrt(1 + 4000 / reference.THROUGHPUT_TRIALS)
        assert row[column] == pytest.approx(expected, abs=3.8 * error)


def test_the_compiled_trials_equal_a_plain_loop(rng):
    busy = bandit_trials.draw_worlds(0.9, 0.4, 12, 30, rng)
    compiled = bandit_trials.throughputs(busy, 0.9, 0.4, 4)
    assert compiled["gamma_half"] == pytest.approx(plain_throughput(busy, 0.9, 0.4, 4, 2, 12))
    assert compiled["k_arm"] == pytest.approx(plain_throughput(busy, 0.9, 0.4, 4, 0, 4))


@pytest.fixture(scope="module")
def final_posteriors():
    library = zahedi.make_library(np.random.default_rng(0), starts=1)
    return lambda method, snr_db, trials: zahedi.true_support_posteriors(
        method, snr_db, library, range(trials), 1
    )[:, 7]


@pytest.mark.parametrize("snr_db", reference.POSTERIOR)
def test_figure_2_matches_the_reference(final_posteriors, snr_db):
    for method, expected in zip(
        reference.POSTERIOR_COLUMNS, reference.POSTERIOR[snr_db], strict=True
    ):
        values = final_posteriors(method, snr_db, 600)
        # The reference has ten times the trials or more, and three decimals.
        assert values.mean() == pytest.approx(
            expected, abs=3.5 * values.std() * (1.1 / 600) ** 0.5 + 5e-4
        )


def test_rollout_beats_its_base_policy_and_is_close_to_greedy(final_posteriors):
    rollout, base, greedy = (
        final_posteriors(m, 15, 500).mean() for m in ("rollout", "random_from_library", "greedy")
    )
    assert rollout > base + 0.07
    assert rollout == pytest.approx(greedy, abs=0.05)


def test_intervals_cover_the_truth_95_times_in_100(rng):
    estimates = [estimate("x", rng.normal(size=4)) for _ in range(4000)]
    assert np.mean([abs(e["x"]) < e["x_ci95"] for e in estimates]) == pytest.approx(0.95, abs=0.012)


def test_a_target_is_reached_between_counts_or_never():
    curve = np.tile([0.2, 0.4, 0.8], (2, 1))
    assert first_reach("n", [1, 2, 4], curve, np.full(2, 0.5))["n"] == pytest.approx(2.5)
    assert np.isnan(first_reach("n", [1, 2, 4], curve, np.full(2, 0.9))["n"])


def test_the_quick_command_writes_every_table_and_figure(tmp_path):
    out = tmp_path / "new" / "folder"
    listed = mabcss("reproduce", "--quick", "--out", out, check=True).stdout.split()
    assert sorted(listed) == sorted(map(str, out.iterdir()))
    assert [path.read_bytes()[1:4] for path in out.glob("*.png")] == [b"PNG"] * 3
    throughput, posterior = (
        read_csv(out / "throughput.csv"),
        read_csv(out / "support_posterior.csv"),
    )
    assert list(throughput[0])[:9] == [
        "case",
        "p00",
        "p10",
        "K",
        "N",
        *reference.THROUGHPUT_COLUMNS,
    ]
    assert [(row["case"], row["K"], row["N"]) for row in throughput] == list(reference.THROUGHPUT)
    assert list(posterior[0])[:6] == ["snr_db", *reference.POSTERIOR_COLUMNS, "rollout"]
    assert [row["snr_db"] for row in posterior] == list(reference.POSTERIOR)
    optima = [(row["optimal"], row["myopic"]) for row in read_csv(out / "optimal_value.csv")]
    assert np.array(optima) == pytest.approx(
        np.array(list(reference.OPTIMAL_VALUE.values())), abs=1e-6
    )
