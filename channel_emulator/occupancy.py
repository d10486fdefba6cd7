"""Which sub-bands are busy, and how loud, slot by slot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# Draws are made this many at a time, since a small band spends more on the call than on them.
_BLOCK = 4096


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
    #: A slot, and the share of time that every channel is busy from then on.
    jump: tuple[int, float] | None = None
    impairments: tuple[str, ...] = ()
    #: Kinds of `Traffic` that a `World` plays in place of the chains, and when they all change.
    traffic: tuple[str, ...] = ()
    reschedule: int | None = None


class MarkovOccupancy:
    """Plays a scene from its stationary distribution. It alone may draw from `rng`."""

    def __init__(
        self,
        scene: Scene,
        rng: np.random.Generator,
        vary: Callable[[Floats, Floats], tuple[Floats, Floats]] = lambda p00, p10: (p00, p10),
    ) -> None:
        self._scene, self._rng = scene, rng
        self._p00, self._p10 = vary(np.asarray(scene.p00, float), np.asarray(scene.p10, float))
        self._p_idle = self._p10 / (1 - self._p00 + self._p10)
        self._snr = np.zeros(scene.channels)
        self._slot = 0
        # As natural logarithms, since `exp` is several times quicker than a power of ten.
        low, high = np.array(scene.snr_db) * np.log(10) / 10
        self._chances = self._rows(lambda uniforms: uniforms)
        self._levels = self._rows(lambda uniforms: np.exp(low + (high - low) * uniforms))

    def advance(self) -> Floats:
        """The next slot's linear SNR in each channel, zero where it is idle."""
        return self.occupy(self.step())

    def step(self) -> NDArray[np.bool_]:
        """Which channels are busy in the next slot."""
        jump = self._scene.jump
        if jump and self._slot == jump[0]:
            memory = (self._p00 - self._p10).clip(0)
            self._p_idle = np.asarray(1 - jump[1])
            self._p10 = self._p_idle * (1 - memory)
            self._p00 = self._p10 + memory
        self._slot += 1
        busy = next(self._chances) >= self._p_idle
        self._p_idle = np.where(busy, self._p10, self._p00)
        return busy

    def occupy(self, busy: NDArray[np.bool_]) -> Floats:
        """The slot's linear SNRs, given its busy channels."""
        snr = next(self._levels)
        if self._scene.hold_snr:
            snr = np.where(self._snr > 0, self._snr, snr)
        self._snr = snr * busy
        return self._snr

    def _rows(self, shape: Callable[[Floats], Floats]) -> Iterator[Floats]:
        channels = self._scene.channels
        while True:
            yield from shape(self._rng.random((_BLOCK // channels + 1, channels)))
