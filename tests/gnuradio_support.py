"""Finds Debian's GNU Radio, which runs in the system's Python and not in ours."""

import shutil
from pathlib import Path

from tests.support import require


def gnuradio_python():
    grcc = shutil.which("grcc")
    require(grcc, "gnuradio")
    return str(Path(grcc).with_name("python3"))
