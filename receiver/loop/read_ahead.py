"""Learns the noise from the start of a recording, so that its first slots can be judged too."""

from collections.abc import Callable
from contextlib import closing, suppress

import numpy as np

from policy.interfaces import Plan
from receiver.errors import RunError
from receiver.frontends.opening import open_front_end
from receiver.notices import silenced
from receiver.recovery.unmixed import UnmixedDecoder
from receiver.settings import Settings
from receiver.status import Status

# A file that shows no floor in the time of listening is read this many times as far, or this many
# dwells.
_PATIENCE, _LEAST_DWELLS = 4, 16


def read_ahead(settings: Settings, decoder: UnmixedDecoder, stopping: Callable[[], bool]) -> None:
    """The noise model ends as a live run's would at that time, and waits there for the run."""
    tuning, listen_s = decoder.tunings.only, decoder.tunings.listen_s
    with silenced():
        front_end = open_front_end(settings, stopping, np.random.default_rng(0))
    band = front_end.band
    plan, dwell_s = Plan(np.arange(band.channels)), band.slot_s / band.dwells
    time_s = 0.0
    # The run itself reports a damaged file, once it gets that far.
    with closing(front_end), silenced(), suppress(RunError):
        while not stopping() and (dwell := front_end.measure(plan)):
            time_s = dwell.first_sample / band.stream.rate_hz
            decoder.learn(dwell.measurement, time_s)
            if time_s >= listen_s and tuning.status is not Status.CALIBRATING:
                break
            if time_s >= max(_PATIENCE * listen_s, _LEAST_DWELLS * dwell_s):
                break
    tuning.rewind(time_s + dwell_s / 2)
