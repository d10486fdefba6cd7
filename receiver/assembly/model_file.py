"""Keeps what a run has learned in a NumPy archive, and resumes from it.

mabcss_model                   The format's version: 2. Version 1 has no forecast.
frequencies_hz                 The channels' centres; empty for the emulator.
chain_fit, chain_prior         N x 144 likelihoods, and the shared prior over the 144 chains.
slot_s, slots_seen, slot_*     The slot's length, each channel's observations, and the counts and
                               weights of the forecast.
span_s, span_*                 The same for a --grant-time of several slots; used if that is the
                               same.
levels, sightings, lowest_snr  With noise: N x 91 shares of each level, in 1 dB steps from that
                               linear SNR, and how many sightings they rest on.
"""

import tempfile
import time
import zipfile
import zlib
from pathlib import Path

import numpy as np

from policy.forecast.grants import Grants
from policy.interfaces import Floats
from receiver.assembly import stored_forecast
from receiver.errors import InputError
from receiver.recovery.levels import LevelPrior
from receiver.saving import saving

#: Version 1 holds the chains and the levels, and version 2 the forecast too.
FORMAT_VERSION = 2
_SAVE_INTERVAL_S = 60.0
# Twice the model of the most channels that a run can have.
_LARGEST_BYTES = 1 << 29
# A channel is the same one if its centre is within this share of the usual spacing.
_SAME_CHANNEL = 0.25


class ModelFile:
    """The noise floor is left out: it changes with the gain, and a stale one hides signals.

    `frequencies_hz` is None for the emulator's own channels, which have only their numbers.
    `surveyed` admits the models of 0.3.0, which placed a survey's bins up to half a bin higher.
    """

    def __init__(
        self,
        path: Path,
        grants: Grants,
        levels: LevelPrior | None,
        frequencies_hz: list[float] | None,
        surveyed: bool = False,
    ) -> None:
        self._path, self._grants, self._levels = path.resolve(), grants, levels
        self._tracker = grants.forecaster.chains
        self._frequencies_hz = np.array(frequencies_hz or [], np.float64)
        self._most_above = _SAME_CHANNEL + 0.5 * surveyed
        self._stored: dict[str, Floats] = {}
        self._next_save_s = time.monotonic() + _SAVE_INTERVAL_S
        try:
            tempfile.TemporaryFile(dir=self._path.parent).close()
            if self._path.exists():
                self._stored = self._read()
                self._resume()
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot use {path}: {error.strerror}; check --model") from None
        except (
            ValueError,
            TypeError,
            KeyError,
            EOFError,
            MemoryError,
            zipfile.BadZipFile,
            zlib.error,
        ):
            raise InputError(
                f"{path} is not a model, or is damaged; name another --model"
            ) from None

    def _read(self) -> dict[str, Floats]:
        if not self._path.is_file():
            raise ValueError
        with zipfile.ZipFile(self._path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                raise ValueError
        with np.load(self._path) as arrays:
            if (version := int(arrays["mabcss_model"])) not in (1, FORMAT_VERSION):
                raise InputError(f"{self._path} is a version {version} model; upgrade mabcss")
            return {name: np.array(arrays[name], np.float64, order="C") for name in arrays}

    def _resume(self) -> None:
        stored, tracker, levels = self._stored, self._tracker, self._levels
        ours, theirs = self._frequencies_hz, stored["frequencies_hz"]
        channels = len(stored["chain_fit"])
        spacing_hz = np.median(np.diff(ours)) if len(ours) > 1 else 1.0
        if (
            channels != len(tracker.fit)
            or theirs.shape != ours.shape
            or (ours - theirs > _SAME_CHANNEL * spacing_hz).any()
            or (theirs - ours > self._most_above * spacing_hz).any()
        ):
            span = f" from {theirs[0] / 1e6:g} to {theirs[-1] / 1e6:g} MHz" if len(theirs) else ""
            raise InputError(
                f"{self._path} was learned on another band, of {channels:,} channels{span}; "
                "name another --model"
            )
        tracker.resume(
            self._like("chain_fit", tracker.fit, 1e-30),
            self._like("chain_prior", tracker.shared, 1e-30),
        )
        stored_forecast.resume(self._grants, stored, str(self._path))
        if levels and "levels" in stored:
            levels.resume(
                self._like("levels", levels.own, 0),
                self._like("sightings", levels.sightings, 0),
                float(self._like("lowest_snr", np.zeros(()), 1e-30)),
            )

    def _like(self, name: str, ours: Floats, least: float) -> Floats:
        array = self._stored[name]
        if array.shape != ours.shape or not ((array >= least) & (array < 1e30)).all():
            raise ValueError
        return array

    def save_if_due(self) -> None:
        if time.monotonic() >= self._next_save_s:
            self.save()

    def save(self) -> None:
        self._next_save_s = time.monotonic() + _SAVE_INTERVAL_S
        arrays = self._stored | {
            "mabcss_model": np.array(FORMAT_VERSION),
            "frequencies_hz": self._frequencies_hz,
            "chain_fit": self._tracker.fit,
            "chain_prior": self._tracker.shared,
        }
        arrays |= stored_forecast.arrays(self._grants)
        if levels := self._levels:
            arrays |= {
                "levels": levels.own,
                "sightings": levels.sightings,
                "lowest_snr": levels.snrs[0],
            }
        with saving(self._path) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
