"""Measures direct detection, and what the receiver finds in real surveys and recordings."""

import numpy as np
from scipy.special import gammaincc, gammaincinv

from tests.support import BURSTY_RECORDINGS, RECORDINGS, receive, score_recording

POLICIES = ("k-arm", "paper", "myopic")
SURVEYS = {
    "real_data_trace.csv": {"idle_value": 1},
    "rf0XX_2019-10-10-0230.rtl_power.csv.gz": {"threshold": -99.5},
}
RECORDING_SEEDS = range(1000, 1100)


def survey_table():
    print("| Survey | `k-arm` | `paper` | `myopic` |")
    print("|---|--:|--:|--:|")
    for name, option in SURVEYS.items():
        options = {"source": RECORDINGS.parent / "surveys" / name, "branches": 4, "gamma": 2}
        runs = [receive(policy=policy, noiseless=True, **options | option) for policy in POLICIES]
        print(
            f"| {name} | " + " | ".join(f"{r.summary.score.throughput:.2f}" for _, r in runs) + " |"
        )


def detection_table():
    print("| SNR, dB | Pd at Pfa 0.1 | The ideal energy detector's |")
    print("|--:|--:|--:|")
    for snr_db in (-6.6, -7.0, -7.6):
        decisions = receive(channels=64, branches=64, snapshots=256, snr=snr_db, slots=2000)[0][
            200:
        ]
        busy = np.array([np.isin(d.sensed, d.truth) for d in decisions])
        excess_db = np.array([np.subtract(d.power_db, d.noise_db) for d in decisions])
        found = (excess_db[busy] > np.quantile(excess_db[~busy], 0.9)).mean()
        ideal = gammaincc(256, gammaincinv(256, 0.9) / (1 + 10 ** (snr_db / 10)))
        print(f"| {snr_db} | {found:.3f} | {ideal:.3f} |")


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
    detection_table()
    if RECORDINGS.is_dir():
        survey_table()
        recording_table()
