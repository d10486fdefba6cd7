import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from tests.support import require

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(20140504)


@pytest.fixture
def virtual_radio():
    require(shutil.which("g++") and Path("/usr/include/SoapySDR").exists(), "libsoapysdr-dev, g++")


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """An environment in which the real RTL-SDR module runs over a stand-in for librtlsdr."""
    modules = Path("/usr/lib").glob("*/SoapySDR/modules0.8/librtlsdrSupport.so")
    require(any(modules) and shutil.which("cc"), "soapysdr-module-rtlsdr and a C compiler")
    folder = tmp_path_factory.mktemp("stand-in")
    source = Path(__file__).with_name("rtlsdr_stand_in.c")
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", source, "-o", folder / "librtlsdr.so.0", "-lm"],
        check=True,
    )
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}
