"""Lays a recording's captures out in the file and in time."""

from dataclasses import dataclass

from receiver.errors import InputError
from receiver.iq_files.description import Capture, Description
from receiver.notices import notice

# A recorder's clock may wander this far from its samples without any being lost.
_CLOCK_SLACK_S = 1e-3
_LONGEST_GAP_S = 1e9


@dataclass(frozen=True, slots=True)
class Stretch:
    first_byte: int
    samples: int
    #: How many samples are missing before it.
    gap: int


@dataclass(frozen=True, slots=True)
class Timeline:
    stretches: list[Stretch]
    center_hz: float | None
    start_time_ns: int | None


def _chosen_center(
    name: str, captures: tuple[Capture, ...], given_hz: float | None
) -> float | None:
    """A run has one band, so only the captures at one frequency can be replayed."""
    centers_hz = list(dict.fromkeys(c.center_hz for c in captures if c.center_hz is not None))
    if len(centers_hz) < 2:
        return centers_hz[0] if centers_hz else None
    listed = ", ".join(f"{hz:.12g}" for hz in centers_hz[:5]) + ", ..." * (len(centers_hz) > 5)
    chosen_hz = min(centers_hz, key=lambda hz: 0 if given_hz is None else abs(hz - given_hz))
    if given_hz is not None and abs(chosen_hz - given_hz) > 1:
        raise InputError(f"{name} has captures at {listed} Hz; give one of them as --center")
    notice(
        f"{name} has captures at {listed} Hz; only those at {chosen_hz:.12g} Hz are used, "
        "and --center chooses others"
    )
    return chosen_hz


def lay_out(
    name: str, described: Description, frame_bytes: int, rate_hz: float, given_hz: float | None
) -> Timeline:
    assert described.end_byte is not None
    captures = described.captures
    chosen_hz = _chosen_center(name, captures, given_hz)
    tuned_hz = next((c.center_hz for c in captures if c.center_hz is not None), None)
    stretches: list[Stretch] = []
    # In samples from the file's first, with those that were never recorded.
    position = first_used = used_until = 0
    index_origin: int | None = None
    dated: tuple[int, int] | None = None
    start_time_ns, header_bytes, broken = None, 0, False
    for number, capture in enumerate(captures):
        # Samples before the first capture belong to it.
        first = capture.first_sample if number else 0
        lead = capture.first_sample - first
        header_bytes += capture.header_bytes
        first_byte = header_bytes + first * frame_bytes
        samples = max(0, described.end_byte - first_byte) // frame_bytes
        if number + 1 < len(captures):
            samples = min(samples, captures[number + 1].first_sample - first)

        jump = 0
        if not number or capture.stream_index is not None:
            index = capture.first_sample if capture.stream_index is None else capture.stream_index
            index_origin = index - lead if index_origin is None else index_origin
            jump = index - lead - index_origin - position
            # After a counter's reset, count on from the new value.
            index_origin += min(jump, 0)
        if capture.time_ns is not None and dated and not jump:
            late_s = (capture.time_ns - dated[0]) / 1e9 - (position - dated[1]) / rate_hz
            jump = round(late_s * rate_hz) if abs(late_s) > _CLOCK_SLACK_S else 0
            index_origin = (index_origin or 0) - max(jump, 0)
        position += max(jump, 0)
        broken |= jump != 0
        if (position + lead) / rate_hz > _LONGEST_GAP_S:
            raise InputError(f"{name}: capture {number} starts decades after the first; correct it")
        if capture.time_ns is not None:
            dated = capture.time_ns, position + lead

        tuned_hz = tuned_hz if capture.center_hz is None else capture.center_hz
        if samples and tuned_hz == chosen_hz:
            if not stretches:
                first_used = used_until = position
                broken = False
            stretches.append(Stretch(first_byte, samples, max(position - used_until, int(broken))))
            used_until, broken = position + samples, False
        if stretches and dated and start_time_ns is None:
            start_time_ns = dated[0] + round((first_used - dated[1]) * 1e9 / rate_hz)
        position += samples
    return Timeline(stretches, chosen_hz, start_time_ns)
