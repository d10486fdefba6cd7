"""Checks what `mabcss calibrate` is asked to do, before anything slow is loaded."""

import os
from pathlib import Path

from receiver.errors import InputError
from receiver.frontends.calibration import Calibration
from receiver.settings import Settings
from receiver.settings.parsing import expand_home


def file_to_write(settings: Settings, noise: bool) -> Path:
    if settings.radio_arguments is None or settings.calibration is None:
        raise InputError("calibrate needs a radio as --source, and a --calibration FILE to write")
    path = expand_home(settings.calibration).resolve()
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write in {path.parent}; check --calibration")
    # Only a calibration is ever overwritten.
    if path.exists() and Calibration.read(settings.calibration).mixer and not settings.has_mixer:
        raise InputError(f"{settings.calibration} holds a mixer's matrix; add --frontend mixer")
    if not (settings.has_mixer or noise):
        raise InputError("add --noise to measure the floor, or --frontend mixer for a mixer")
    return path
