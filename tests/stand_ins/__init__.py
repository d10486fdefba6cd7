"""Stand-ins for the radios' C libraries, which run under Debian's real SoapySDR modules."""

import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.support import require

MODULES = {"rtlsdr": "librtlsdrSupport", "hackrf": "libHackRFSupport", "airspy": "libairspySupport"}
#: As in air.h.
STEADY_HZ = (14.3e6, 433.32e6, 434.22e6, 906.3e6, 912.3e6)
STEADY_HZ += (2403.5e6, 2421.5e6, 2437.5e6, 2452.5e6, 2479.5e6)


def build(folder, drivers=tuple(MODULES), flags=()):
    """An environment in which these drivers load the stand-ins."""
    for driver in drivers:
        modules = Path("/usr/lib").glob(f"*/SoapySDR/modules0.8/{MODULES[driver]}.so")
        require(any(modules) and shutil.which("cc"), f"soapysdr-module-{driver} and a C compiler")
        source, library = Path(__file__).with_name(f"{driver}.c"), folder / f"lib{driver}.so.0"
        command = [
            "cc",
            "-O3",
            "-shared",
            "-fPIC",
            "-pthread",
            *flags,
            source,
            "-o",
            library,
            "-lm",
        ]
        subprocess.run(command, check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}


def read_calls(path):
    """The values that reached each function of the library, in order."""
    calls = defaultdict(list)
    for line in path.read_text().splitlines() if path.exists() else ():
        name, value = line.split()
        calls[name].append(float(value))
    return calls


def carriers(run):
    """The channels of a `run` message that hold a steady carrier."""
    centers_hz = run["frequencies_hz"]
    half_hz = (centers_hz[1] - centers_hz[0]) / 2
    return {
        channel
        for channel, center_hz in enumerate(centers_hz)
        for hz in STEADY_HZ
        if abs(hz - center_hz) <= half_hz
    }
