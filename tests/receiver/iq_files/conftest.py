import pytest

from tests.receiver.iq_files.support import SLOT
from tests.support import noise, tone


@pytest.fixture
def values(rng):
    """I and Q of ten slots, with a carrier 10 dB below full scale in channel 11."""
    return (0.05 * noise(rng, 10 * SLOT) + 0.1**0.5 * tone(10 * SLOT, 3 / 16)).view(float)
