"""How often a mixed run calls a signal at --min-snr idle, just after channels turn that faint.

python -m benchmarks.faint [--signals 1000] [--first-seed 200]
"""

import argparse
import itertools
import tempfile
from unittest.mock import patch

import numpy as np

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import render_iq
from receiver import Receiver

LOUD_SLOTS, FAINT_SLOTS, SNAPSHOTS = 250, 150, 1024
SIZES = ((128, 8), (64, 4))
# Rendering is slow, and one faint channel shows a few signals a run.
MOST_RUNS = {False: 60, True: 3}


def rendered(seed, options):
    """Each slot's decision and busy channels, from a recording of the emulator's scene."""
    rng = np.random.default_rng(seed)
    occupancy = MarkovOccupancy(Scene(options["channels"]), rng)
    scene = [occupancy.advance() for _ in range(options["slots"])]
    with tempfile.NamedTemporaryFile(suffix=".cf32", prefix="faint") as file:
        for snr in scene:
            file.write(render_iq(snr, options["snapshots"], rng).tobytes())
        file.flush()
        decisions = list(Receiver(source=file.name, rate=20e6, center=100e6, **options))
    return [(d, scene[d.slot].nonzero()[0]) for d in decisions]


def misses(channels, branches, count, seed, min_snr=0, iq=False, **options):
    """Of the signals in `count` faint channels: how many were called idle, and how many sensed."""
    faint = np.random.default_rng(seed).permutation(channels) < count
    occupy, slots = MarkovOccupancy.occupy, itertools.count()

    def weakened(self, busy):
        turned = faint & busy & (next(slots) >= LOUD_SLOTS)
        return np.where(turned, 10 ** (min_snr / 10), occupy(self, busy))

    options = {"snapshots": SNAPSHOTS, "min_snr": min_snr or None, "bind": "none"} | options
    options |= {"channels": channels, "branches": branches, "seed": seed}
    options |= {"slots": LOUD_SLOTS + FAINT_SLOTS}
    with patch.object(MarkovOccupancy, "occupy", weakened):
        if iq:
            played = rendered(seed, options)
        else:
            played = [(d, d.truth) for d in Receiver(fast=True, **options)]
    counts = [
        [faint[list(set(truth) & set(called))].sum() for called in (d.idle, d.sensed)]
        for d, truth in played[LOUD_SLOTS:]
    ]
    return np.sum(counts, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signals", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=200)
    arguments = parser.parse_args()
    print("| Source, --min-snr | N, K | One channel | A tenth | Half | All |")
    print("|---|---|" + "--:|" * 4)
    for (iq, min_snr), (n, k) in itertools.product(((False, 0), (False, 5), (True, 0)), SIZES):
        cells = []
        for count in (1, round(n / 10), n // 2, n):
            total = np.zeros(2, int)
            for seed in range(arguments.first_seed, arguments.first_seed + MOST_RUNS[iq]):
                if total[1] < arguments.signals:
                    total += misses(n, k, count, seed, min_snr, iq)
            cells.append(f"{total[0] / max(total[1], 1):.1%} of {total[1]:,}")
        source = "Rendered IQ" if iq else "Emulator"
        print(f"| {source}, {min_snr} dB | {n}, {k} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
