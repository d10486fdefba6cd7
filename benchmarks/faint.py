"""How often 0 dB signals are called idle on a band whose other signals are 5 to 20 dB."""

from unittest.mock import patch

import numpy as np

from channel_emulator.occupancy import MarkovOccupancy
from receiver import Receiver

SEEDS, EARLY, LATE = 4, 150, 400


def misses(channels, branches, share, start):
    """The share of their sensed slots called idle, soon after slot `start` and later."""
    counts, occupy = np.zeros((2, 2)), MarkovOccupancy.occupy
    for seed in range(SEEDS):
        faint, slots = np.random.default_rng(seed).random(channels) < share, iter(range(10**6))

        def weakened(self, busy, faint=faint, slots=slots):
            return np.where(faint & busy & (next(slots) >= start), 1.0, occupy(self, busy))

        options = {"channels": channels, "branches": branches, "slots": start + LATE, "seed": seed}
        with patch.object(MarkovOccupancy, "occupy", weakened):
            for d in list(Receiver(fast=True, bind="none", **options))[start:]:
                busy = {channel for channel in d.truth if faint[channel]}
                counts[int(d.slot >= start + EARLY)] += (
                    len(busy & {*d.idle}),
                    len(busy & {*d.sensed}),
                )
    return counts[:, 0] / counts[:, 1]


if __name__ == "__main__":
    print("| Channels at 0 dB | N = 128, K = 8 | N = 64, K = 4 |\n|---|--:|--:|")
    for name, case in {
        "A tenth, from the start": (0.1, 0),
        "All, after 400 slots of strong signals": (1, 400),
        "A tenth, after 400 slots of strong signals": (0.1, 400),
    }.items():
        cells = (
            "{:.1%}, then {:.1%}".format(*misses(*size, *case)) for size in ((128, 8), (64, 4))
        )
        print(f"| {name} | {' | '.join(cells)} |")
