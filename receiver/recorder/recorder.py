"""Writes a front end's samples as SigMF, with decisions and emissions as annotations."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from receiver.bus.messages import Decision, Emission, Message
from receiver.errors import InputError, ReceiverError, RunError
from receiver.frontends.interfaces import FrontEnd
from receiver.iq_files.formats import RECORDING_SUFFIXES
from receiver.iq_files.sigmf_meta import MOST_CAPTURES
from receiver.notices import notice
from receiver.recorder.entries import box, date, overall
from receiver.recorder.meta_file import MetaFile
from receiver.settings import Settings
from receiver.settings.parsing import expand_home
from receiver.settings.recorded import to_store

if TYPE_CHECKING:
    from receiver.emissions.tracker import Tracker

_SAMPLE_BYTES = 8
# Room for the first capture with its date, and for an emission with the longest numbers.
_CAPTURE_BYTES, _EMISSION_BYTES = 200, 280


def unrecordable(option: str) -> InputError:
    return InputError(
        f"{option} needs one wideband stream, from a radio, zmq:, a pipe or an IQ file; "
        "for the emulator, a survey, hopping or the mixer, use --log"
    )


def free_paths(name: str) -> tuple[Path, Path, Path]:
    """Of the metadata, the data and the starting model."""
    path = expand_home(name)
    stem = path.with_suffix("") if path.suffix in (*RECORDING_SUFFIXES, ".sigmf") else path
    with _failing_as(InputError, name):
        if name.endswith("/") or path.is_dir():
            raise InputError(f"--record {name} is a folder; add a name, as in {path / 'capture'}")
        meta, data, model = (Path(f"{stem}{end}") for end in RECORDING_SUFFIXES)
        for taken in filter(Path.exists, (meta, data, model)):
            raise InputError(f"{taken} exists, and is never overwritten; give --record a new name")
    return meta, data, model


@contextmanager
def _failing_as(kind: type[ReceiverError], name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise kind(f"cannot record to {name}: {error.strerror}; check --record") from None


class Recorder:
    """A gap is written before the samples after it, and a decision after its samples.

    So the files agree whenever the process is killed.
    """

    def __init__(
        self, name: str, settings: Settings, front_end: FrontEnd, tracker: "Tracker | None"
    ) -> None:
        if (tap := front_end.capabilities.tap) is None or tracker is None:
            raise unrecordable("--record")
        self._name, self._band = name, front_end.band
        self._samples = self._lost = self._gaps = 0
        # Samples, lost samples and bytes of captures, as of the last decision.
        self._decided = (0, 0, 0)
        self._tracker = tracker
        # For each emission on the air: its annotation's place, and its first sample.
        self._boxes: dict[int, tuple[int, int]] = {}
        self._annotating = True
        meta, data, model = free_paths(name)
        with _failing_as(InputError, name), ExitStack() as files, ExitStack() as undo:
            self._data = files.enter_context(data.open("xb", buffering=0))
            undo.callback(data.unlink, missing_ok=True)
            stored = to_store(vars(settings))
            self._meta = MetaFile(meta, self._overall(stored))
            files.callback(self._meta.close)
            undo.callback(meta.unlink, missing_ok=True)
            self._first_place = self._meta.append(self._meta.captures, self._at(0), _CAPTURE_BYTES)
            if settings.model and stored["model"]:
                with expand_home(settings.model).open("rb") as start, model.open("xb") as copy:
                    undo.callback(model.unlink, missing_ok=True)
                    shutil.copyfileobj(start, copy)
            self._files, self._remove_files = files.pop_all(), undo.pop_all().close
        tap(self._write)

    def _overall(self, stored: dict[str, Any]) -> dict[str, Any]:
        stream = self._band.stream
        gain = {} if stream.gain_db is None else {"mabcss:gain_db": stream.gain_db}
        return overall(stream.rate_hz) | {"mabcss:settings": stored} | gain

    def _at(self, sample: int, lost: int = 0) -> dict[str, Any]:
        return {
            "core:sample_start": sample,
            "core:global_index": sample + lost,
            "core:frequency": self._band.stream.center_hz,
        }

    def _write(self, samples: NDArray[np.complex64], lost: int) -> None:
        with _failing_as(RunError, self._name):
            if lost and len(samples):
                self._lost, self._gaps = self._lost + lost, self._gaps + 1
                # Its place within the read is unknown; before the file's start it would not show.
                capture = self._at(max(self._samples, 1), self._lost)
                if self._gaps >= MOST_CAPTURES or not self._meta.append(
                    self._meta.captures, capture
                ):
                    raise RunError(f"{self._name} can hold no more gaps; lower the sample rate")
            unwritten = samples.astype("<c8", copy=False).view(np.uint8).data
            while unwritten:
                unwritten = unwritten[self._data.write(unwritten) :]
        self._samples += len(samples)

    def send(self, message: Message, encoded: bytes) -> None:
        if isinstance(message, Emission) and message.final:
            self._boxes.pop(message.id, None)
        elif isinstance(message, Decision):
            start = round(message.offset_s * self._band.stream.rate_hz) - self._decided[1]
            self._decided = self._samples, self._lost, self._meta.captures.used
            with _failing_as(RunError, self._name):
                if message.slot == 0:
                    self._date(message.time_ns)
                if self._annotating and not self._annotate(message, start):
                    self._annotating = False
                    notice(f"{self._name} is full of annotations; only samples are added from now")
        with _failing_as(RunError, self._name):
            self._withdraw()

    def _date(self, time_ns: int) -> None:
        assert self._first_place
        capture = self._at(0) | date(time_ns)
        self._meta.amend(self._meta.captures, self._first_place, _CAPTURE_BYTES, capture)

    def _annotate(self, decision: Decision, start: int) -> bool:
        """One entry for the slot, and a box that viewers draw for each emission.

        SigMF wants them in order of their starts, so a box is added at once and then amended.
        """
        meta, band = self._meta, self._band
        count = round(decision.duration_s * band.stream.rate_hz)
        span = {"core:sample_start": start, "core:sample_count": count}
        calls = {
            "mabcss:slot": decision.slot,
            "mabcss:status": decision.status,
            "mabcss:idle": decision.idle,
            "mabcss:busy": decision.busy,
        }
        if not meta.append(meta.annotations, span | calls):
            return False
        for track in self._tracker.sighted:
            late = round((track.start_s - decision.offset_s) * band.stream.rate_hz)
            place, first = self._boxes.get(track.id, (None, start + late))
            entry = box(track, first, band.stream.rate_hz)
            if place:
                meta.amend(meta.annotations, place, _EMISSION_BYTES, entry)
            elif place := meta.append(meta.annotations, entry, _EMISSION_BYTES):
                self._boxes[track.id] = place, first
            else:
                return False
        return True

    def _withdraw(self) -> None:
        for number in self._tracker.withdrawn:
            if faint := self._boxes.pop(number, None):
                self._meta.amend(self._meta.annotations, faint[0], _EMISSION_BYTES, None)

    def close(self) -> None:
        """Keeps the samples that were decided on; without any, it leaves no files."""
        samples, _, self._meta.captures.used = self._decided
        # Untrimmed files are as good as those of a killed run.
        with self._files, suppress(OSError):
            self._data.truncate(samples * _SAMPLE_BYTES)
            if samples:
                self._meta.trim()
        if not samples:
            self._remove_files()
