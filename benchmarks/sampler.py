"""The virtual sampler against the emulator, on the same scene: python -m benchmarks.sampler"""

import tempfile
from pathlib import Path

from tests.virtual_support import DWELL_S, SAMPLER, calibrated, emulated, sampled, score

SLOTS = 4000
SCENES = {"20% busy": {}, "5% busy": {"p00": 0.98, "p10": 0.38}}


def main():
    print("| Scene | Receiver | Idle channels a slot | Wrong idle calls | Busy called idle |")
    print("|---|---|---|---|---|")
    for name, chain in SCENES.items():
        ideal, scene = emulated(SLOTS, seed=300, **chain)
        runs = {"emulator": ideal}
        with tempfile.TemporaryDirectory() as scratch:
            folder, library = Path(scratch), f"{SAMPLER},patterns=8"
            options = calibrated(folder)
            runs["calibrated"] = sampled(folder, scene, SAMPLER, **options)
            runs["wrong calibration"] = sampled(folder, scene, f"{SAMPLER},seed=2", **options)
            options = calibrated(folder, library, noise=True)
            runs["8 fixed patterns"] = sampled(folder, scene, library, **options)
            runs["the same, --min-snr 5"] = sampled(folder, scene, library, min_snr=5, **options)
        for receiver, decisions in runs.items():
            throughput, wrong, missed = score(decisions, scene, DWELL_S)
            print(f"| {name} | {receiver} | {throughput:.2f} | {wrong:.3%} | {missed:.3%} |")


if __name__ == "__main__":
    main()
