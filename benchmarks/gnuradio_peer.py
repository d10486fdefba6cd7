"""Times GNU Radio's fastest polyphase channelizer, a filter bank and an FFT, with our filter.

Debian's GNU Radio runs only in the system's Python, so this file is also the script for that.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# The scheduler's default buffers hold too few rows of a wide band to run at full speed.
BUFFER_SAMPLES = 1 << 17


def gnuradio_power(rows, repeats):
    """For each repeat: each channel's mean power in rising frequency, and its process time."""
    from receiver.dsp.channelizer import TAPS, prototype_filter
    from tests.gnuradio_support import gnuradio_python

    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        np.savez(job, rows=rows, taps=prototype_filter(rows.shape[1]).reshape(TAPS, -1))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([gnuradio_python(), "-I", __file__, job], **pipes) as peer:
            for _ in range(repeats):
                print(file=peer.stdin, flush=True)
                # GNU Radio logs to standard output too.
                answer = next(line for line in peer.stdout if line.startswith("answer"))
                elapsed_s, *power = map(float, answer.split()[1:])
                yield np.array(power), elapsed_s


def _run(samples, count, taps):
    """The energy in each channel over the first `count` rows, and the process time it took."""
    from gnuradio import blocks, fft, filter, gr

    channels = taps.shape[1]
    chain = [
        blocks.file_source(8 * channels, str(samples), False, 0, count),
        filter.filterbank_vcvcf(taps[::-1].T.tolist()),
        fft.fft_vcc(channels, True, [], False, 1),
        blocks.complex_to_mag_squared(channels),
        blocks.skiphead(4 * channels, len(taps) - 1),
        blocks.integrate_ff(_group(count - len(taps) + 1), channels),
        blocks.vector_sink_f(channels),
    ]
    for block in chain[:-1]:
        block.set_min_output_buffer(max(2 * len(taps), BUFFER_SAMPLES // channels))
    graph = gr.top_block()
    graph.connect(*chain)
    started_s = time.process_time()
    graph.run()
    elapsed_s = time.process_time() - started_s
    return np.reshape(chain[-1].data(), (-1, channels)).sum(axis=0), elapsed_s


def _group(snapshots):
    """How many snapshots are summed at a time. A remainder would be left out."""
    return max(size for size in range(1, 65) if snapshots % size == 0)


def _serve(job):
    """Answers each line of input with one measurement."""
    with np.load(job) as arrays:
        rows, taps = arrays["rows"], arrays["taps"]
    samples = job.with_name("samples.cf32")
    rows.tofile(samples)
    for _ in sys.stdin:
        # Starting threads and mapping buffers take as long for one snapshot as for all.
        _, start_up_s = _run(samples, len(taps), taps)
        energy, elapsed_s = _run(samples, len(rows), taps)
        power = np.fft.fftshift(energy) / (len(rows) - len(taps) + 1)
        print("answer", elapsed_s - start_up_s, *power, flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
