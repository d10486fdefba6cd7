"""Fig. 1 beside a plain NumPy loop on the same worlds, and the whole of `mabcss reproduce`."""

import subprocess
import tempfile
import time

import numpy as np

from receiver.experiments.bagheri import CASES, CELLS, throughput_row
from receiver.experiments.bandit_trials import draw_worlds
from tests.support import MABCSS

TRIALS = 500


def plain_throughput(busy, p00, p10, branches, gamma, largest):
    """Eqs. 5, 7, 11 and 14, a slot at a time, for each trial of `busy` [slot, trial, channel]."""
    slots, trials, channels = busy.shape
    won, k = np.zeros(trials), np.arange(gamma + 1)
    for trial in range(trials):
        belief, order = np.full(channels, p10 / (1 - p00 + p10)), np.arange(channels)
        for slot in range(slots):
            order = order[np.argsort(-belief[order], kind="stable")]
            size, best, counts = branches, belief[order[:branches]].sum(), np.ones(1)
            for count, idle in enumerate(belief[order[:largest]] if largest > branches else [], 1):
                counts = np.convolve(counts, (idle, 1 - idle))[: gamma + 1]
                if count > branches and (reward := (count - k) @ counts) > best + 1e-9:
                    size, best = count, reward
            state = busy[slot, trial, order[:size]]
            if size == branches or state.sum() <= gamma:
                won[trial] += size - state.sum()
                belief[order[:size]] = ~state
            belief = p10 + belief * (p00 - p10)
    return won / slots


def figure_1():
    ours_s = plain_s = 0.0
    throughput_row(*CELLS[0], 2, 0)  # Loads the kernels.
    for case, branches, channels in CELLS:
        started_s = time.process_time()
        row = throughput_row(case, branches, channels, TRIALS, 0)
        ours_s += time.process_time() - started_s

        started_s = time.process_time()
        rng = np.random.default_rng([0, case, branches, channels])
        busy = draw_worlds(*CASES[case], channels, TRIALS, rng)
        for column, gamma, largest in (
            ("k_arm", 0, branches),
            ("gamma_ceil_half_minus_1", (branches + 1) // 2 - 1, channels),
            ("gamma_half", branches // 2, channels),
            ("gamma_k_minus_1", branches - 1, channels),
        ):
            plain = plain_throughput(busy, *CASES[case], branches, gamma, largest)
            np.testing.assert_allclose(row[column], plain.mean())
        plain_s += time.process_time() - started_s
    print(f"| Fig. 1, {TRIALS} trials | {ours_s:.2f} | {plain_s:.1f} | {plain_s / ours_s:.0f} |")


def whole(*flags):
    with tempfile.TemporaryDirectory() as folder:
        started_s = time.monotonic()
        subprocess.run(
            [MABCSS, "reproduce", *flags, "--out", folder], check=True, capture_output=True
        )
        print(f"| `{' '.join(['reproduce', *flags])}` | {time.monotonic() - started_s:.0f} | | |")


if __name__ == "__main__":
    print("| Work | mabcss, s | Plain NumPy, s | Ratio |\n|---|--:|--:|--:|")
    figure_1()
    whole("--quick")
    whole()
