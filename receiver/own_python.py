"""Runs a piece of this package in another process."""

import os
import subprocess
import sys
from typing import Any


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def start_python(code: str, **streams: Any) -> "subprocess.Popen[bytes]":
    """It imports from where this process does. Signals from the terminal do not reach it."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-P", "-c", code]
    return subprocess.Popen(command, env=environment, start_new_session=True, **streams)
