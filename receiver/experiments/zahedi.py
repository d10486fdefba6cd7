"""Figs. 2 and 3 of Zahedi et al.: finding the one entry of 75 that is not zero."""

import itertools
from functools import partial
from pathlib import Path

import numpy as np

from policy.interfaces import Floats
from policy.packing import pack_lines
from policy.sparse_support import SupportBelief
from receiver.experiments.intervals import estimate, first_reach
from receiver.experiments.output import Row, new_figure, plot_series, write_csv, write_figure
from receiver.workers import Workers

LENGTH, LIKELY, LIBRARY_ROWS, MEASUREMENTS, LOOKAHEAD = 75, 16, 50, 8, 4
SNRS_DB = range(0, 31, 5)
METHODS = {
    "random": "Random",
    "limited_random": "Limited Random",
    "random_from_library": "Random from Library",
    "greedy": "Greedy",
    "rollout": "Rollout",
}
# How long the methods of Fig. 3 may go on measuring, to catch up with Greedy.
_CATCH_UP = {"random": 160, "limited_random": 40}
_TRIALS_A_TASK = 250


def make_library(rng: np.random.Generator, starts: int = 3) -> Floats:
    return np.pad(pack_lines(LIBRARY_ROWS, LIKELY, rng, starts), ((0, 0), (0, LENGTH - LIKELY)))


def _blind_rows(method: str, library: Floats, rng: np.random.Generator) -> Floats:
    if method == "random_from_library":
        return library[rng.integers(len(library), size=MEASUREMENTS)]
    width = LENGTH if method == "random" else LIKELY
    rows = np.zeros((_CATCH_UP[method], LENGTH))
    rows[:, :width] = rng.normal(size=(len(rows), width))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def true_support_posteriors(
    method: str, snr_db: int, library: Floats, trials: range, seed: int
) -> Floats:
    """[trial, measurement]. A trial's signal is the same whatever the method."""
    histories = []
    for trial in trials:
        rng = np.random.default_rng([seed, snr_db, trial])
        belief = SupportBelief((np.arange(LENGTH) < LIKELY).astype(float), 1, 10 ** (snr_db / 10))
        (truth,), (signal,) = belief.draw(1, rng)
        if method in ("greedy", "rollout"):
            weights = []
            for left, noise in zip(
                range(MEASUREMENTS, 0, -1), rng.normal(size=MEASUREMENTS), strict=True
            ):
                choice = (
                    belief.greedy(library)
                    if method == "greedy"
                    else belief.rollout(library, min(LOOKAHEAD, left), rng)
                )
                row = library[[choice]]
                weights.append(belief.observe(row, row @ signal + noise)[0, truth])
            histories.append(np.array(weights))
        else:
            rows = _blind_rows(method, library, rng)
            histories.append(
                belief.observe(rows, rows @ signal + rng.normal(size=len(rows)))[:, truth]
            )
    return np.array(histories)


def reproduce(
    folder: Path, trials: int, rollout_trials: int, seed: int, workers: Workers
) -> list[Path]:
    library = make_library(np.random.default_rng(seed))
    keys, tasks = [], []
    for snr_db, method in itertools.product(SNRS_DB, METHODS):
        every = range(rollout_trials if method == "rollout" else trials)
        for first in every[::_TRIALS_A_TASK]:
            keys.append((snr_db, method))
            share = every[first : first + _TRIALS_A_TASK]
            tasks.append(partial(true_support_posteriors, method, snr_db, library, share, seed))
    done = zip(keys, workers.run("Figs. 2 and 3", tasks), strict=True)
    runs = {
        key: np.vstack([part for _, part in parts])
        for key, parts in itertools.groupby(done, lambda item: item[0])
    }

    posteriors: list[Row] = []
    needed: list[Row] = []
    for snr_db in SNRS_DB:
        final = {method: runs[snr_db, method][:, MEASUREMENTS - 1] for method in METHODS}
        posterior: dict[str, float] = {"snr_db": snr_db}
        count = posterior.copy()
        for method in METHODS:
            posterior |= estimate(method, final[method])
        for method, most in _CATCH_UP.items():
            count |= first_reach(method, range(1, most + 1), runs[snr_db, method], final["greedy"])
        posteriors.append(posterior)
        needed.append(count)

    figure, (left, right) = new_figure(columns=2)
    for style, (method, label) in enumerate(METHODS.items()):
        plot_series(left, style, label, SNRS_DB, posteriors, method)
        if method in _CATCH_UP:
            plot_series(right, style, label, SNRS_DB, needed, method)
    right.axhline(MEASUREMENTS, color="grey", linestyle="--", label="Greedy")
    left.set(
        title="Fig. 2: after 8 measurements",
        xlabel="SNR, dB",
        ylabel="Posterior of the true support",
        ylim=(0, 1),
    )
    right.set(
        title="Fig. 3: to match Greedy",
        xlabel="SNR, dB",
        ylabel="Measurements needed",
        ylim=(0, None),
    )
    left.legend()
    right.legend()
    return [
        write_csv(folder / "support_posterior.csv", posteriors),
        write_csv(folder / "measurements_needed.csv", needed),
        write_figure(folder / "support_posterior.png", figure),
    ]
