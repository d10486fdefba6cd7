"""What real signals do that the papers' model leaves out.

floor      The floor is off by up to 3 dB, tilts and ripples by up to +/-1.7 dB, and falls 10 dB
           over the outer tenths of the band.
gain       The gain wanders by +/-1 dB over 4,000 slots. Every 200 to 3,000 slots it steps down 3 to
           10 dB, or back. It brings the spike of dc, which steps with it.
dc         A spike 15 dB above the noise in the centre channel.
carriers   A tenth of the channels are never idle.
wide       A transmitter spans 1 to 3 channels, whose samples have a correlation of 0.5.
bursts     A transmission starts anywhere in its first slot.
loud       A twentieth of the channels transmit at 60 dB. Signals leak into their neighbours at -70
           dB.
clip       Each branch clips 50 dB above a channel's noise.
varied     Each channel has its own odds of being busy, and from no memory to twice the usual.
fading     Rayleigh fading, with a correlation of 0.95 from slot to slot.
modulated  QPSK, FSK, on-off keying and plain carriers in place of Gaussian signals.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from channel_emulator.occupancy import Floats

# Powers are in units of a channel's noise.
_DC_POWER, _LOUD_POWER, _CLIP_POWER = 30.0, 1e6, 1e5
_LEAKAGE = 1e-7
_CARRIER_SHARE, _LOUD_SHARE = 0.1, 0.05
_TILT_DB, _RIPPLE_DB, _SKIRT_DB, _SKIRT_SHARE = 1.0, 0.7, 10.0, 0.1
_WANDER_DB, _WANDER_SLOTS = 1.0, 4000
_GAIN_STEP_DB, _GAIN_STEP_SLOTS = (3.0, 10.0), (200, 3000)
_WIDEST = 3
_SHARED_POWER = 0.5
_FADING_MEMORY = 0.95


class Impairments:
    """Draws each impairment's fixed features at the start, and its changes slot by slot."""

    def __init__(self, names: Collection[str], channels: int, rng: np.random.Generator) -> None:
        self._names, self._rng = names, rng
        self._slot = 0
        #: The power gain of each channel, for its noise and its signal alike.
        self.response = self._shape = self._floor(channels)
        #: Each channel's transmitter, named by its first channel, and the power that they share.
        self.transmitter = np.arange(channels)
        self.shared_power = _SHARED_POWER * ("wide" in names)
        if "wide" in names:
            widths = rng.integers(1, _WIDEST + 1, channels)
            self.transmitter = np.repeat(widths.cumsum() - widths, widths)[:channels]
        # As in a real tuner, the spike passes through the same gain, and so shows when that steps.
        spiked = "dc" in names or "gain" in names
        self.spike = (np.arange(channels) == channels // 2) * _DC_POWER * spiked
        #: The share of the slot that passes before each transmission starts.
        self.start = np.zeros(channels)
        self.modulated = "modulated" in names
        self.rail = _CLIP_POWER**0.5 if "clip" in names else np.inf
        self._carriers = self._some(channels, _CARRIER_SHARE * ("carriers" in names))
        self._loud = self._some(channels, _LOUD_SHARE * ("loud" in names))
        self._was_busy = np.ones(channels, np.bool_)
        self._fade = rng.normal(0, 0.5**0.5, (2, channels))
        self._step_db, self._next_step = 0.0, rng.integers(*_GAIN_STEP_SLOTS)
        self._wander_phase = rng.random()

    def chains(self, p00: Floats, p10: Floats) -> tuple[Floats, Floats]:
        """With `varied`, each channel has odds of its own, and from no memory to twice as much."""
        if "varied" not in self._names:
            return p00, p10
        channels = len(self.start)
        busy = (1 - p00) * np.exp(self._rng.normal(size=channels))
        idle = p10 / (p10 + busy)
        memory = ((p00 - p10) * self._rng.uniform(0, 2, channels)).clip(0, 0.98)
        return idle + (1 - idle) * memory, idle * (1 - memory)

    def occupancy(self, busy: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray((busy | self._carriers)[self.transmitter])

    def advance(self, snr: Floats) -> Floats:
        """Start a slot. Returns each channel's SNR while it transmits."""
        names, rng, busy = self._names, self._rng, snr > 0
        self._slot += 1
        if "gain" in names:
            if self._slot == self._next_step:
                self._step_db = 0.0 if self._step_db else -rng.uniform(*_GAIN_STEP_DB)
                self._next_step += rng.integers(*_GAIN_STEP_SLOTS)
            wander = np.sin(2 * np.pi * (self._slot / _WANDER_SLOTS + self._wander_phase))
            self.response = self._shape * 10 ** ((self._step_db + _WANDER_DB * wander) / 10)
        if "bursts" in names:
            self.start = (rng.random(len(snr)) * ~self._was_busy)[self.transmitter] * busy
            self._was_busy = busy
        snr = np.where(self._loud & busy, np.maximum(snr, _LOUD_POWER), snr)[self.transmitter]
        if "fading" in names:
            fresh = rng.normal(0, ((1 - _FADING_MEMORY**2) / 2) ** 0.5, self._fade.shape)
            self._fade = _FADING_MEMORY * self._fade + fresh
            snr = snr * (self._fade**2).sum(axis=0)
        if "loud" in names:
            snr = snr + np.convolve(snr, [_LEAKAGE, 0, _LEAKAGE])[1:-1]
        return snr

    def _some(self, channels: int, share: float) -> NDArray[np.bool_]:
        return np.asarray(self._rng.permutation(channels) < share * channels)

    def _floor(self, channels: int) -> Floats:
        if "floor" not in self._names:
            return np.ones(channels)
        place = (np.arange(channels) - channels // 2) / channels
        level, tilt, phase = self._rng.uniform(-1, 1, 3)
        skirts = ((np.abs(place) - 0.5) / _SKIRT_SHARE + 1).clip(0) ** 2
        ripple = np.sin(np.pi * (3 * place + phase))
        shape_db = (
            3 * level + 2 * _TILT_DB * tilt * place + _RIPPLE_DB * ripple - _SKIRT_DB * skirts
        )
        return np.asarray(10 ** (shape_db / 10))
