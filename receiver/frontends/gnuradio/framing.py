"""Takes a stream sink's messages apart, and finds the gaps that their tags reveal."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from receiver.bus import pmt
from receiver.errors import RunError
from receiver.frontends.interfaces import STAMP_ROUNDING_SAMPLES, TUNING_TOLERANCE
from receiver.iq_files.formats import FORMATS
from receiver.iq_files.plausibility import misfit

_TAGGED = b"\xf0\x5f\x01"
_SAMPLE_BYTES = 8
_LONGEST_GAP_S = 1e6


@dataclass(frozen=True, slots=True)
class Piece:
    #: The place of its first sample in the stream, counting those that are missing.
    position: int
    samples: NDArray[np.complex64]


class Framing:
    """The first message shows whether the sink passes tags."""

    def __init__(self, name: str, rate_hz: float, center_hz: float | None) -> None:
        self._name, self._rate_hz = name, rate_hz
        self._tuning = {"rx_rate": rate_hz, "rx_freq": center_hz}
        self._tagged: bool | None = None
        self._position = self._skipped = 0
        self._last_items: range | None = None
        self._stamp: tuple[int, float, int] | None = None

    def skip(self, samples: int) -> None:
        """About this many were not received. With tags, the next message says how many."""
        self._skipped += max(1, samples)

    def pieces(self, message: bytes) -> Iterator[Piece]:
        if self._tagged is None:
            self._tagged = message.startswith(_TAGGED)
            if not self._tagged and (fault := misfit(message, FORMATS["cf32"])):
                raise self._not_samples(fault)
        offset, tags, start = self._header(message) if self._tagged else (0, [], 0)
        if (len(message) - start) % _SAMPLE_BYTES:
            raise self._not_samples("a message ends within a sample")
        samples = np.frombuffer(message, np.complex64, offset=start)
        skipped, self._skipped = self._skipped, 0
        self._position += self._missing_before(offset, len(samples)) if self._tagged else skipped
        done = 0
        for item, key, value in tags:
            if key in self._tuning and isinstance(value, int | float):
                self._check_tuning(str(key), value)
            elif key == "rx_time" and done <= item - offset < len(samples):
                yield self._piece(samples[done : item - offset])
                done = item - offset
                self._position += self._missing_at(value)
        yield self._piece(samples[done:])

    def _piece(self, samples: NDArray[np.complex64]) -> Piece:
        self._position += len(samples)
        return Piece(self._position - len(samples), samples)

    def _header(self, message: bytes) -> tuple[int, list[tuple[int, object, object]], int]:
        """The first item's number, the tags by item, and where the samples start."""
        if not message.startswith(_TAGGED):
            raise self._not_samples("a message lacks the header that the first had")
        reader, tags = pmt.Reader(message), []
        try:
            offset, count = reader.unpack("<3xQQ")
            for _ in range(count):
                (item,), key, value = reader.unpack("<Q"), reader.value(), reader.value()
                reader.value()
                tags.append((item, key, value))
        except (ValueError, RecursionError) as error:
            raise RunError(
                f"{self._name} sent a tag that cannot be read ({error}); "
                "put a Tag Gate before the sink"
            ) from None
        return offset, sorted(tags, key=lambda tag: tag[0]), reader.position

    def _missing_before(self, offset: int, count: int) -> int:
        last, self._last_items = self._last_items, range(offset, offset + count)
        if last is None:
            return 0
        if last.start < offset < last.stop:
            raise self._not_samples("its items are longer than one sample")
        return self._gap(offset - last.stop) if offset != last.stop else 0

    def _missing_at(self, stamp: object) -> int:
        """A radio stamps its first sample, and the first after each overflow."""
        match stamp:
            case (int(seconds), float(fraction)) if 0 <= fraction <= 1:
                pass
            case _:
                return 0
        missing = int(self._position > 0)
        if self._stamp:
            elapsed_s = seconds - self._stamp[0] + (fraction - self._stamp[1])
            ahead = round(elapsed_s * self._rate_hz) - (self._position - self._stamp[2])
            missing = self._gap(ahead) if abs(ahead) > STAMP_ROUNDING_SAMPLES else 0
        self._stamp = seconds, fraction, self._position + missing
        return missing

    def _gap(self, samples: int) -> int:
        """A counter or a clock that was reset shows a break, but not its length."""
        return samples if 0 < samples < _LONGEST_GAP_S * self._rate_hz else 1

    def _check_tuning(self, key: str, tagged_hz: float) -> None:
        if (expected_hz := self._tuning[key]) is None:
            self._tuning[key] = tagged_hz
        elif abs(tagged_hz - expected_hz) > TUNING_TOLERANCE * self._rate_hz:
            option = "--rate" if key == "rx_rate" else "--center"
            raise RunError(
                f"{self._name} is tagged {key} {tagged_hz:.10g}, not {expected_hz:.10g}; start "
                f"again with that {option}, or put a Tag Gate before the sink if the tag is wrong"
            )

    def _not_samples(self, fault: str) -> RunError:
        return RunError(
            f"{self._name} does not send complex samples ({fault}); "
            "use a stream sink of type complex and vector length 1"
        )
