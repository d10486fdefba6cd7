"""Which signals of a clipped slot are sure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Hard limiting puts its strongest product 9.5 dB under the signal that causes it.
STRONGEST_PRODUCT = 1 / 8


def above_products(power_db: NDArray[Any], noise_db: NDArray[Any]) -> NDArray[np.bool_]:
    """Which channels of a clipped slot hold more than its strongest signal could have put there."""
    signal = 10 ** (power_db.astype(np.float64) / 10) - 10 ** (noise_db.astype(np.float64) / 10)
    return np.asarray(signal >= STRONGEST_PRODUCT * np.fmax.reduce(signal, axis=-1, keepdims=True))
