"""Builds the virtual radio, a SoapySDR module that stands in for hardware."""

import os
import subprocess
import tempfile
import zlib
from pathlib import Path

from receiver.errors import InputError

DRIVER = "virtual"
_SOURCE = Path(__file__).with_name("virtual_radio.cpp")
_FLAGS = ("-std=c++17", "-O3", "-fcx-limited-range", "-shared", "-fPIC")


def module_path() -> Path:
    """Each version of the source has a folder of its own, fit for SOAPY_SDR_PLUGIN_PATH."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "mabcss" / f"virtual-{zlib.crc32(_SOURCE.read_bytes()):08x}" / "libvirtual.so"


def build() -> Path:
    """The module, compiled unless it already is."""
    module = module_path()
    if module.exists():
        return module
    try:
        module.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=module.parent) as scratch:
            built = Path(scratch, module.name)
            command = ["g++", *_FLAGS, str(_SOURCE), "-o", str(built), "-lSoapySDR"]
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if not result.returncode:
                return built.replace(module)
        cause = next((line for line in result.stderr.splitlines() if "error" in line), "g++ failed")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
    raise InputError(
        f"the virtual radio did not build ({cause}); "
        "it needs `apt install --no-install-recommends g++ libsoapysdr-dev`"
    )
