"""Our channelizer beside liquid-dsp's: the same samples, the same filter, the same answer."""

import sys
import time

import numpy as np

from benchmarks.liquid_peer import liquid_power
from receiver.dsp.channelizer import TAPS, Channelizer
from tests.support import noise

SAMPLES, REPEATS, LEAST_RATIO = 1 << 22, 9, 3


def measure(channels):
    """Median millions of samples a second, ours and the peer's, timed in turn."""
    snapshots = SAMPLES // channels
    rows = noise(np.random.default_rng(0), snapshots + TAPS - 1, channels).astype(np.complex64)
    channelizer, times_s = Channelizer(channels), []
    for _ in range(REPEATS):
        started_s = time.process_time()
        power = channelizer.power(rows)
        ours_s = time.process_time() - started_s
        peer_power, peer_s = liquid_power(rows)
        np.testing.assert_allclose(power, peer_power, rtol=1e-3)
        times_s.append((ours_s, peer_s))
    return snapshots * channels / 1e6 / np.median(times_s, axis=0)


if __name__ == "__main__":
    print("| Channels | mabcss, MS/s | liquid-dsp, MS/s | Ratio |\n|--:|--:|--:|--:|")
    ratios = []
    for channels in (16, 64, 100, 256, 1024, 4096):
        ours, peer = measure(channels)
        ratios.append(ours / peer)
        print(f"| {channels:,} | {ours:.0f} | {peer:.0f} | {ratios[-1]:.1f} |")
    if min(ratios) < LEAST_RATIO:
        sys.exit(f"the channelizer is less than {LEAST_RATIO} times as fast as liquid-dsp's")
