"""Scenes whose transmissions are known, and how well emissions match them."""

import numpy as np

from channel_emulator.air import Air, Tuner, fsk
from receiver import Emission
from tests.support import receive

RATE_HZ, LENGTH = 1e6, 1 << 20
#: By scene: a transmitter's width in cycles a sample, its SNR in dB, and its range of lengths.
SCENES = {
    "packets": (0.03, 10, (30_000, 120_000)),
    "short bursts": (0.04, 14, (300, 1200)),
    "narrow": (0.001, 11, (150_000, 300_000)),
}


class Collected(list):
    def send(self, message, encoded):
        self.append(message)

    @property
    def emissions(self):
        return [message for message in self if isinstance(message, Emission)]


def scene(name, rng):
    air, (width, snr_db, lengths) = Air(LENGTH, rng), SCENES[name]
    for center in np.array([-0.31, -0.14, 0.11, 0.27]) + rng.uniform(-0.02, 0.02, 4):
        spells, start = [], int(rng.integers(20_000, 90_000))
        while (end := start + int(rng.integers(*lengths))) < LENGTH - 10_000:
            spells.append((start, end))
            start = end + int(rng.integers(40_000, 120_000))
        air.add(
            center, width, snr_db, spells, None if name == "packets" else fsk(LENGTH, width, rng)
        )
    return air


def listen(folder, samples, **options):
    """Every message of a run on these samples."""
    samples.astype(np.complex64).tofile(path := folder / "air.cf32")
    receive(**{"source": path, "rate": RATE_HZ, "sinks": [heard := Collected()]} | options)
    return heard


def matched(folder, air):
    """Pairs of transmission and emission that share half their union, once both are two slots long
    and two channels wide; and how many emissions there were."""
    heard = listen(folder, Tuner().record(air.iq))
    least = 2 * np.array([heard[0].slot_s, RATE_HZ / heard[0].channels])

    def box(start_s, length_s, center_hz, width_hz):
        half = np.maximum([length_s, width_hz], least) / 2
        return np.array([start_s + length_s / 2, center_hz]) + np.array([-half, half])

    def overlap(a, b):
        shared = (np.minimum(a[1], b[1]) - np.maximum(a[0], b[0])).clip(0).prod()
        return shared / (np.diff(a, axis=0).prod() + np.diff(b, axis=0).prod() - shared)

    finals = [each for each in heard.emissions if each.final]
    left = {e.id: (e, box(e.offset_s, e.duration_s, e.center_hz, e.bandwidth_hz)) for e in finals}
    pairs = []
    for sent in air.truth:
        times_s = np.array([sent.start, sent.end - sent.start]) / RATE_HZ
        true = box(*times_s, (sent.low + sent.high) / 2 * RATE_HZ, (sent.high - sent.low) * RATE_HZ)
        if hits := [number for number, (_, found) in left.items() if overlap(true, found) >= 0.5]:
            pairs.append((sent, left.pop(hits[0])[0]))
    return pairs, len(finals)
