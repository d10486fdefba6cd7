"""Measures what the receiver finds, on the emulator and on off-air recordings."""

import numpy as np

from tests.support import BURSTY_RECORDINGS, RECORDINGS, receive, score_recording

SEEDS = range(1000, 1003)
RECORDING_SEEDS = range(1000, 1100)


def emulator_table():
    print(
        "| N, K | Occupancy | `k-arm`, no noise | `paper`, no noise | `myopic`, "
        "with noise | Its false idles |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for channels, branches in ((64, 4), (64, 8)):
        for occupancy, p00, p10 in (("30%", 0.82, 0.42), ("20%", 0.9, 0.4)):
            world = {
                "channels": channels,
                "branches": branches,
                "p00": p00,
                "p10": p10,
                "slots": 4000,
            }
            cells = []
            for policy in ("k-arm", "paper", "myopic"):
                runs = [
                    receive(policy=policy, noiseless=policy != "myopic", seed=seed, **world)
                    for seed in SEEDS
                ]
                scores = [receiver.summary.score for _, receiver in runs]
                cells.append(f"{np.mean([score.throughput for score in scores]):.1f}")
            cells.append(f"{np.mean([score.false_idle_rate for score in scores]):.4%}")
            print(f"| {channels}, {branches} | {occupancy} | {' | '.join(cells)} |")


def recording_table():
    print(
        "| Recording | K | Burst cells | Called idle | Called busy | Idle between bursts, "
        "mean (worst seed) |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name in BURSTY_RECORDINGS:
        for branches, seeds in ((16, RECORDING_SEEDS[:1]), (4, RECORDING_SEEDS)):
            calls, idle = zip(
                *(score_recording(name, branches=branches, seed=seed) for seed in seeds),
                strict=True,
            )
            calls = np.array(calls)
            print(
                f"| {name} | {branches} | {calls.shape[1]} | {(calls == 'idle').sum()} | "
                f"{(calls == 'busy').mean():.0%} | {np.mean(idle):.2f} ({min(idle):.2f}) |"
            )


if __name__ == "__main__":
    emulator_table()
    if RECORDINGS.is_dir():
        recording_table()
