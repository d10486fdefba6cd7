"""The guard against a ring that delivers an old batch again."""

import numpy as np

from receiver.frontends.soapy.ring import RingGuard
from tests.support import noise

BATCH, RING = 1000, 15


def test_a_batch_of_the_last_lap_is_a_loss_and_every_read_is_whole(rng):
    batches = noise(rng, 60, BATCH).astype(np.complex64)
    batches[3] = 0
    # The second is a place that was skipped in two laps running.
    batches[[20, 35, 50]] = batches[[5, 5, 36]]
    queue, asked = list(batches), set()

    def read(out, timeout_us):
        asked.add(len(out))
        out[:] = queue.pop(0)
        return BATCH, None

    guard, out, kept, losses = RingGuard(read, BATCH, RING), np.empty(300, np.complex64), [], 0
    while queue or guard.held:
        count, _ = guard.read(out, 0)
        losses += count is None
        kept.append(out[: count or 0].copy())
    fresh = [n for n in range(RING, 60) if n not in (20, 35, 50)]
    assert (np.concatenate(kept) == batches[fresh].ravel()).all()
    assert (losses, asked) == (RING + 3, {BATCH})
