"""Which sub-bands are busy, and how loud, slot by slot."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class Scene:
    """N independent two-state Markov chains, and the SNRs of their transmitters.

    `p00` and `p10` are one probability or one for each channel. A busy channel draws its SNR
    uniformly in dB: in every slot, or once a transmission with `hold_snr`.
    """

    channels: int
    p00: ArrayLike = 0.9
    p10: ArrayLike = 0.4
    snr_db: tuple[float, float] = (5.0, 20.0)
    hold_snr: bool = False


class MarkovOccupancy:
    """Plays a scene from its stationary distribution. It alone may draw from `rng`."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._scene = scene
        self._rng = rng
        self._p00 = np.asarray(scene.p00, dtype=np.float64)
        self._p10 = np.asarray(scene.p10, dtype=np.float64)
        self._p_idle = self._p10 / (1 - self._p00 + self._p10)
        self._snr = np.zeros(scene.channels)

    def advance(self) -> NDArray[np.float64]:
        """The next slot's linear SNR in each channel, zero where it is idle."""
        busy = self._rng.random(self._scene.channels) >= self._p_idle
        self._p_idle = np.where(busy, self._p10, self._p00)
        return self.occupy(busy)

    def occupy(self, busy: NDArray[np.bool_]) -> NDArray[np.float64]:
        """As `advance`, with the busy channels given in place of the chains'."""
        scene = self._scene
        snr = 10 ** (self._rng.uniform(*scene.snr_db, scene.channels) / 10)
        if scene.hold_snr:
            snr = np.where(self._snr > 0, self._snr, snr)
        self._snr = snr * busy
        return self._snr
