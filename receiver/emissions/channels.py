"""Where a run's channels begin and end."""

from collections.abc import Sequence

import numpy as np

from policy.interfaces import Floats


def channel_edges(
    centers_hz: Sequence[float], lone_width_hz: float, widths_hz: Sequence[float] | None = None
) -> tuple[Floats, Floats]:
    """Without `widths_hz`, a channel is as wide as the step to its nearer neighbour."""
    centers = np.array(centers_hz)
    if widths_hz:
        widths = np.array(widths_hz)
    elif len(steps := np.diff(centers)):
        widths = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    else:
        widths = np.array([lone_width_hz])
    return centers - widths / 2, centers + widths / 2


def adjoins_last(low_hz: Floats, high_hz: Floats) -> list[bool]:
    """Whether each channel follows the one below with no room for another between them."""
    return [False, *(low_hz[1:] - high_hz[:-1] < 0.99 * (high_hz - low_hz)[1:]).tolist()]
