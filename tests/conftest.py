import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from tests import stand_ins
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
    """An environment in which the real radio modules run over stand-ins for their libraries."""
    return stand_ins.build(tmp_path_factory.mktemp("stand-in"))
