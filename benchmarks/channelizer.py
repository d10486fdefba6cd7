"""Our channelizer beside liquid-dsp's and GNU Radio's: the same samples, filter and answer."""

import sys
import time
from unittest import mock

import numpy as np

from benchmarks.gnuradio_peer import gnuradio_power
from benchmarks.liquid_peer import liquid_power
from receiver.dsp import transform
from receiver.dsp.channelizer import TAPS, Channelizer
from tests.support import noise

SAMPLES = 1 << 22
# What CI holds it to with either FFT, on a machine that may be shared.
LEAST_RATIO = 3


def measure(channels, repeats=9):
    """Median millions of samples a second: ours with FFTW and with SciPy, then each peer's."""
    snapshots = SAMPLES // channels
    rows = noise(np.random.default_rng(0), snapshots + TAPS - 1, channels).astype(np.complex64)
    channelizers, times_s = [], []
    for fftw in (True, False):
        with mock.patch.object(transform, "HAS_FFTW", fftw):
            channelizers.append(Channelizer(channels))
    for gnuradio, gnuradio_s in gnuradio_power(rows, repeats):
        liquid, liquid_s = liquid_power(rows)
        for channelizer in channelizers:
            started_s = time.process_time()
            power = channelizer.power(rows)
            times_s.append(time.process_time() - started_s)
            np.testing.assert_allclose(power, liquid, rtol=1e-3)
            np.testing.assert_allclose(power, gnuradio, rtol=1e-3)
        times_s += [liquid_s, gnuradio_s]
    return snapshots * channels / 1e6 / np.median(np.reshape(times_s, (-1, 4)), axis=0)


if __name__ == "__main__":
    print("| Channels | FFTW, MS/s | SciPy | liquid-dsp | GNU Radio |\n|--:|--:|--:|--:|--:|")
    ratios = []
    for channels in (16, 100, 1024):
        rates = measure(channels, repeats=5)
        ratios.append(min(rates[:2]) / max(rates[2:]))
        print(f"| {channels:,} |", *(f"{rate:.0f} |" for rate in rates))
    if min(ratios) < LEAST_RATIO:
        sys.exit(f"the channelizer is less than {LEAST_RATIO} times as fast as the faster peer")
