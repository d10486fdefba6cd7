"""Builds and times liquid-dsp's channelizer with our filter. Needs libliquid-dev and cc."""

import ctypes
import functools
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from receiver.dsp.channelizer import TAPS, prototype_filter


@functools.cache
def _library():
    with tempfile.TemporaryDirectory() as folder:
        built, source = Path(folder, "peer.so"), Path(__file__).with_suffix(".c")
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", built, "-lliquid"], check=True)
        library = ctypes.CDLL(str(built))
    library.peer_create.restype = ctypes.c_void_p
    return library


def liquid_power(rows):
    """The mean power of each channel in rising frequency, and the process time it took."""
    library, (count, channels) = _library(), rows.shape
    prototype = prototype_filter(channels).astype(np.float32)
    peer = ctypes.c_void_p(library.peer_create(channels, TAPS, prototype.ctypes))
    energy = np.zeros(channels, np.float32)
    library.peer_add_energy(peer, channels, TAPS - 1, rows.ctypes, np.zeros_like(energy).ctypes)
    started_s = time.process_time()
    library.peer_add_energy(
        peer, channels, count - TAPS + 1, rows[TAPS - 1 :].ctypes, energy.ctypes
    )
    elapsed_s = time.process_time() - started_s
    library.peer_destroy(peer)
    return np.fft.fftshift(energy) / (count - TAPS + 1), elapsed_s
