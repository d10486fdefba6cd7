import pytest

from receiver.recovery.classic import music, simultaneous_omp
from tests.support import noise, receive


def exact_share(method, snapshots, rng, trials=1500):
    hits = 0
    for _ in range(trials):
        columns = noise(rng, 8, 24)
        hits += sorted(method(columns[:, :3] @ noise(rng, 3, snapshots), columns, 1e-18, 3)) == [
            0,
            1,
            2,
        ]
    return hits / trials


def test_music_is_exact_with_enough_snapshots_and_greedy_pursuit_is_not(rng):
    assert exact_share(music, 3, rng, 200) == 1
    assert 0.4 < exact_share(simultaneous_omp, 1, rng) < exact_share(simultaneous_omp, 16, rng) < 1


@pytest.mark.parametrize("decoder", ["omp", "music"])
@pytest.mark.parametrize(
    "world", [{}, {"snr": "0:40"}, {"noiseless": True}, {"noiseless": True, "snapshots": 1}]
)
def test_the_classics_are_as_safe_as_the_default(decoder, world):
    score = receive(decoder=decoder, slots=400, **world)[1].summary.score
    assert score.false_idle_rate <= (0 if "noiseless" in world else 0.01)
    assert score.throughput > 3
