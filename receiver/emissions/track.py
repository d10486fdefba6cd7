"""One emission, as the sum of its sightings."""

import math

from receiver.emissions.sightings import Sighting


class Track:
    """Frequencies are averaged by energy, so that a faint sighting cannot pull them far."""

    __slots__ = (
        *("id", "start_s", "end_s", "seen_s", "clipped", "covered_s", "due_s", "latest"),
        *("center_hz", "bandwidth_hz", "_origin_hz", "_weight", "_sum", "_squares"),
        *("_energy", "_noise", "_density", "reported"),
    )

    def __init__(self, number: int, first: Sighting) -> None:
        self.id, self.start_s, self.end_s, self.clipped = (
            number,
            first.start_s,
            first.start_s,
            False,
        )
        #: Until when it may have gone on unseen; and the duration at which it is next reported.
        self.covered_s, self.due_s = first.end_s, 0.0
        self.reported, self._density = False, 0.0
        self._origin_hz = first.low_hz
        self.seen_s = self._weight = self._sum = self._squares = self._energy = self._noise = 0.0
        self.add(first)

    def add(self, sighting: Sighting) -> None:
        start_s, end_s, low_hz, high_hz, power, noise = self.latest = sighting
        length_s, width_hz = end_s - start_s, high_hz - low_hz
        self.seen_s += max(end_s - max(start_s, self.end_s), 0)
        self.end_s = max(self.end_s, end_s)
        self._energy += power * length_s
        self._noise += noise * length_s
        self._density += noise / width_hz * length_s
        weight = length_s * (max(power, noise * 1e-3) if power == power else width_hz)
        middle_hz = (low_hz + high_hz) / 2 - self._origin_hz
        self._weight += weight
        self._sum += weight * middle_hz
        self._squares += weight * (middle_hz**2 + width_hz**2 / 12)
        mean_hz = self._sum / self._weight
        self.center_hz = self._origin_hz + mean_hz
        # The width of an even band with the same variance, which takes in a signal that sweeps.
        self.bandwidth_hz = math.sqrt(12 * max(self._squares / self._weight - mean_hz**2, 0))

    @property
    def power(self) -> float:
        """The mean while it was seen, without the noise."""
        return self._energy / self.seen_s

    @property
    def snr(self) -> float:
        """Over the noise in the band that it took up at each moment."""
        return self._energy / self._noise

    @property
    def energy(self) -> float:
        """Over the noise's density: its SNR times its number of samples."""
        return self._energy * self.seen_s / self._density
