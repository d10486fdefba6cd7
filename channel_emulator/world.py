"""A scene with its impairments, slot by slot, and what a receiver measures in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from channel_emulator.impairments import Impairments
from channel_emulator.occupancy import Floats, MarkovOccupancy, Scene
from channel_emulator.signals import (
    Samples,
    branch_samples,
    channel_powers,
    gaussian,
    modulated,
    render_iq,
    scatter_root,
)
from channel_emulator.traffic import Traffic

Indices = NDArray[np.int64]
# Gaussian samples stay this many standard deviations inside the rail, for all purposes.
_HEADROOM = 5.0


@dataclass(frozen=True, slots=True)
class Look:
    """A part of the slot, from 0 to 1, and the snapshots taken in it."""

    snapshots: int
    begin: float = 0.0
    end: float = 1.0


class World:
    """A signal that an impairment takes below `min_snr` over the whole slot is not in `truth`."""

    def __init__(self, scene: Scene, noisy: bool, min_snr: float, rng: np.random.Generator) -> None:
        # Plans draw different amounts from the signals' stream; the rest must not notice.
        occupancy_rng, self._rng, impairment_rng, traffic_rng = rng.spawn(4)
        self._impaired, self._noisy = bool(scene.impairments), noisy
        self._effects = Impairments(scene.impairments, scene.channels, impairment_rng)
        self._occupancy = MarkovOccupancy(scene, occupancy_rng, self._effects.chains)
        self._traffic = None
        if scene.traffic:
            self._traffic = Traffic(scene.traffic, scene.channels, scene.reschedule, traffic_rng)
        self._least_busy = min(min_snr, 10 ** (scene.snr_db[0] / 10)) * (1 - 1e-9)

    def advance(self, busy: NDArray[np.bool_] | None = None) -> None:
        """Start the next slot, with the `busy` channels in place of the chains' if given."""
        occupancy, effects = self._occupancy, self._effects
        busy = occupancy.step() if busy is None else busy
        if self._traffic:
            busy = self._traffic.step(busy)
        if self._impaired:
            self._snr = effects.advance(occupancy.occupy(effects.occupancy(busy)))
            busy = self._snr * (1 - effects.start) >= self._least_busy
        else:
            self._snr = occupancy.occupy(busy)
        self.truth: Indices = busy.nonzero()[0]

    def powers(self, channels: Indices, look: Look) -> Floats:
        """Each channel's mean power on a branch of its own, where clipping hides no other."""
        effects, snr = self._effects, self._snr[channels]
        power = channel_powers(snr, look.snapshots, self._noisy, self._rng)
        if not self._impaired:
            return power
        response = effects.response[channels]
        power *= response
        odd = self._odd(channels) | ((snr + 1) * response * _HEADROOM**2 > effects.rail**2)
        if not odd.any():
            return power
        samples = self._signals(channels[odd], look) + gaussian(
            look.snapshots, odd.sum(), self._rng
        )
        converted, _ = self._convert(samples * np.sqrt(response[odd]))
        power[odd] = (np.abs(converted) ** 2).mean(axis=0)
        return power

    def branches(self, channels: Indices, mixture: Samples, look: Look) -> tuple[Samples, bool]:
        """Rows whose outer products sum as those of the branches' snapshots do; and clipping."""
        effects, snr, rng = self._effects, self._snr[channels], self._rng
        if not self._noisy:
            # Without noise, snapshots past the first K add nothing to their span.
            return branch_samples(
                snr, mixture, min(look.snapshots, len(mixture)), False, rng
            ), False
        if not self._impaired:
            return scatter_root(mixture, 1 + snr, look.snapshots, rng), False
        mixture = mixture * np.sqrt(effects.response[channels])
        loudest = (np.abs(mixture) ** 2 @ (1 + snr)).max() * _HEADROOM**2
        if loudest < effects.rail**2 and not self._odd(channels).any():
            sources, power = mixture, 1 + snr * (1 - effects.shared_power)
            if effects.shared_power:
                senders = effects.transmitter[channels]
                common = (mixture * np.sqrt(snr)) @ (senders[:, None] == np.unique(senders))
                sources = np.hstack([mixture, common])
                power = np.append(power, np.full(common.shape[1], effects.shared_power))
            return scatter_root(sources, power, look.snapshots, rng), False
        active = snr + effects.spike[channels] > 0
        noise = branch_samples(0 * snr, mixture, look.snapshots, True, rng)
        return self._convert(noise + self._signals(channels[active], look) @ mixture[:, active].T)

    def iq(self, snapshots: int) -> NDArray[np.complex64]:
        """The slot as a tuner would record it: N * `snapshots` samples of the whole band."""
        effects, channels = self._effects, np.arange(len(self._snr))
        signals = self._signals(channels, Look(snapshots)) - np.sqrt(effects.spike)
        snr = self._snr * (1 - effects.start)
        iq = render_iq(snr, snapshots, self._rng, signals, effects.response)
        iq += np.sqrt(effects.spike @ effects.response)
        rail = effects.rail
        return iq.view(np.float32).clip(-rail, rail).view(np.complex64)

    def _odd(self, channels: Indices) -> NDArray[np.bool_]:
        """The channels that are not steady and Gaussian, and so have to be sampled one by one."""
        effects = self._effects
        keyed = effects.modulated & (self._snr[channels] > 0)
        return np.asarray(keyed | (effects.start[channels] + effects.spike[channels] > 0))

    def _signals(self, channels: Indices, look: Look) -> Samples:
        effects, rng = self._effects, self._rng
        senders = effects.transmitter[channels]

        def waveforms(kinds: Indices) -> Samples:
            if effects.modulated:
                return modulated(look.snapshots, kinds, rng)
            return gaussian(look.snapshots, len(kinds), rng)

        signals = waveforms(senders)
        if shared := effects.shared_power:
            distinct, which = np.unique(senders, return_inverse=True)
            signals = (1 - shared) ** 0.5 * signals + shared**0.5 * waveforms(distinct)[:, which]
        times = np.linspace(look.begin, look.end, 2 * look.snapshots + 1)[1::2, None]
        amplitude = np.sqrt(self._snr[channels]) * (times > effects.start[channels])
        return np.asarray(signals * amplitude + np.sqrt(effects.spike[channels]))

    def _convert(self, samples: Samples) -> tuple[Samples, bool]:
        rail, values = self._effects.rail, np.ascontiguousarray(samples).view(np.float64)
        if np.abs(values).max() < rail:
            return samples, False
        return values.clip(-rail, rail).view(np.complex128), True
