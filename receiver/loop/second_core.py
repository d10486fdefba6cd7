"""Measures a long recording and weighs its evidence in a second process, ahead of the loop.

Where every channel is sensed in every slot, neither step depends on an earlier decision. The
spectrograms come back through a ring in shared memory, and the rest through a pipe, in batches.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import closing, suppress
from typing import IO

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from policy.interfaces import Floats, Plan
from receiver.assembly.parts import make_decoding
from receiver.assembly.resolving import resolve
from receiver.dsp.grid import Grid
from receiver.errors import RunError
from receiver.frontends.interfaces import Dwell, FrontEnd, Measurement, Powers
from receiver.frontends.opening import open_front_end
from receiver.notices import silenced
from receiver.own_python import start_python
from receiver.recovery.interfaces import Decoder, Recovery
from receiver.settings import Settings

# Starting the process takes a second, which a run of this many slots or samples wins back.
_LEAST_SLOTS, _LEAST_SAMPLES = 4000, 1 << 27
_RING_BATCHES, _BATCH_SAMPLES, _LONGEST_BATCH = 4, 1 << 19, 16
_GO_ON, _ACCEPT_FLOOR = b".", b"!"
# In another process, these paths name other files.
_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/")

# A dwell with its evidence; or why the file cannot be read; or its end.
_Result = tuple[Dwell, Recovery] | RunError | None


def pays(settings: Settings, front_end: FrontEnd) -> bool:
    """Whether the run may use a second core, and would gain by it."""
    band, stream = front_end.band, front_end.band.stream
    slots = min(band.slots_in(stream.samples or 0), settings.slots or sys.maxsize)
    return (
        (settings.cores or 1) > 1
        and os.name == "posix"
        and stream.rereadable
        and not settings.source.startswith(_DESCRIPTORS)
        and not (settings.realtime or settings.record or settings.clips)
        and (settings.policy, band.dwells) == ("myopic", 1)
        and front_end.capabilities.branches == band.channels
        and (slots >= _LEAST_SLOTS or slots * band.slot_samples >= _LEAST_SAMPLES)
    )


def _ring(file: IO[bytes], grid: Grid | None) -> NDArray[np.float32]:
    """Batches by dwells by rows by columns."""
    assert grid is not None
    dwells = min(max(_BATCH_SAMPLES // (grid.rows * grid.bins), 1), _LONGEST_BATCH)
    shape = _RING_BATCHES, dwells, grid.rows, grid.columns
    return np.asarray(np.memmap(file, np.float32, "r+", shape=shape))


class SecondCore(Decoder):
    """Stands in for the front end and its decoder, and gives exactly what they would."""

    load = yield_table = np.empty(0)

    def __init__(self, settings: Settings, front_end: FrontEnd) -> None:
        self.band, self.capabilities = front_end.band, front_end.capabilities
        with tempfile.TemporaryFile() as file:
            self._ring = _ring(file, self.capabilities.grid)
            self._process = start_python(
                f"from {__name__} import serve; serve({file.fileno()})",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[file.fileno()],
            )
        self._tell(pickle.dumps(settings) + _GO_ON * (_RING_BATCHES - 1))
        self._waiting = deque[_Result]()
        self._batches, self._place, self._order = 0, 0, _GO_ON

    def _tell(self, orders: bytes) -> None:
        assert self._process.stdin
        # It may have reached the end of the file already.
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), orders)

    def accept_floor(self) -> None:
        """The dwells that are already under way keep the old floor."""
        self._order = _ACCEPT_FLOOR

    def measure(self, plan: Plan) -> Dwell | None:
        if not self._waiting:
            assert self._process.stdout
            self._tell(self._order)
            try:
                self._waiting.extend(pickle.load(self._process.stdout))
            except (EOFError, pickle.UnpicklingError):
                raise RunError("the process that measures the file died; try --cores 1") from None
            self._batches, self._place, self._order = self._batches + 1, 0, _GO_ON
        if isinstance(found := self._waiting.popleft(), RunError):
            raise found
        if found is None:
            return None
        (dwell, self._recovery), self._place = found, self._place + 1
        if not isinstance(data := dwell.measurement.data, tuple):
            return dwell
        power = self._ring[(self._batches - 1) % _RING_BATCHES, self._place - 1]
        seen = replace(data[0], power=power[: len(data[0].power)], channels=plan.channels)
        return replace(dwell, measurement=Measurement((seen,), dwell.measurement.status))

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        return self._recovery

    def close(self) -> None:
        with self._process:
            self._process.kill()


def _lightened(dwell: Dwell, room: NDArray[np.float32]) -> Dwell:
    """Moves its spectrogram into `room`, and keeps only the number of rows."""
    if not isinstance(data := dwell.measurement.data, tuple):
        return dwell
    room[: len(data[0].power)] = data[0].power
    seen: Powers = replace(data[0], power=range(len(data[0].power)), channels=None, samples=None)
    return replace(dwell, measurement=Measurement((seen,), dwell.measurement.status))


def serve(ring_descriptor: int) -> None:
    """Fills a batch for each order on standard input, until that or the file ends."""
    from threadpoolctl import threadpool_limits

    from receiver.loop.read_ahead import read_ahead

    orders, results, rng = sys.stdin.buffer, sys.stdout.buffer, np.random.default_rng(0)
    settings = pickle.load(orders)
    with silenced():
        front_end = open_front_end(settings, lambda: False, rng)
    decoder, unmixed, *_ = make_decoding(resolve(settings, front_end)[0], front_end, rng)
    assert unmixed is not None
    band, plan = front_end.band, Plan(np.arange(front_end.band.channels))
    with open(ring_descriptor, "r+b") as file:
        ring = deque(_ring(file, front_end.capabilities.grid))
    with closing(front_end), threadpool_limits(1), suppress(BrokenPipeError):
        read_ahead(settings, unmixed, lambda: False)
        batch: list[_Result] = []
        while all(isinstance(each, tuple) for each in batch) and (order := orders.read(1)):
            if order == _ACCEPT_FLOOR:
                unmixed.tunings.accept_floor()
            batch = []
            try:
                for room in ring[0]:
                    if (dwell := front_end.measure(plan)) is None:
                        batch.append(None)
                        break
                    time_s = dwell.first_sample / band.stream.rate_hz
                    recovery = decoder.decode(plan, dwell.measurement, decoder.load, time_s)
                    batch.append((_lightened(dwell, room), recovery))
            except RunError as error:
                batch.append(error)
            pickle.dump(batch, results, pickle.HIGHEST_PROTOCOL)
            results.flush()
            ring.rotate(-1)
