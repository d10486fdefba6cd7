"""Our channelizer beside liquid-dsp's and GNU Radio's: the same samples, filter and answer."""

import sys
import time

import numpy as np

from benchmarks.gnuradio_peer import gnuradio_power
from benchmarks.liquid_peer import liquid_power
from receiver.dsp.channelizer import TAPS, Channelizer
from tests.support import noise

SAMPLES, REPEATS = 1 << 22, 9
# The target is 4. This is what CI holds it to, on a machine that may be shared.
LEAST_RATIO = 3


def measure(channels):
    """Median millions of samples a second, ours and each peer's, timed in turn."""
    snapshots = SAMPLES // channels
    rows = noise(np.random.default_rng(0), snapshots + TAPS - 1, channels).astype(np.complex64)
    channelizer, times_s = Channelizer(channels), []
    for gnuradio, gnuradio_s in gnuradio_power(rows, REPEATS):
        started_s = time.process_time()
        power = channelizer.power(rows)
        ours_s = time.process_time() - started_s
        liquid, liquid_s = liquid_power(rows)
        np.testing.assert_allclose(power, liquid, rtol=1e-3)
        np.testing.assert_allclose(power, gnuradio, rtol=1e-3)
        times_s.append((ours_s, liquid_s, gnuradio_s))
    return snapshots * channels / 1e6 / np.median(times_s, axis=0)


if __name__ == "__main__":
    print("| Channels | mabcss, MS/s | liquid-dsp, MS/s | GNU Radio, MS/s | Ratio to the faster |")
    print("|--:|--:|--:|--:|--:|")
    ratios = []
    for channels in (16, 64, 100, 256, 1000, 4096):
        ours, liquid, gnuradio = measure(channels)
        ratios.append(ours / max(liquid, gnuradio))
        print(f"| {channels:,} | {ours:.0f} | {liquid:.0f} | {gnuradio:.0f} | {ratios[-1]:.1f} |")
    if min(ratios) < LEAST_RATIO:
        sys.exit(f"the channelizer is less than {LEAST_RATIO} times as fast as the faster peer")
