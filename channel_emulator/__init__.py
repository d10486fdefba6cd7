"""The simulated world: Markov occupancy, signals and noise. No I/O."""

TRAFFIC = ("beacons", "tdma", "hopper", "markov")
IMPAIRMENTS = (
    "floor",
    "gain",
    "dc",
    "carriers",
    "wide",
    "bursts",
    "loud",
    "clip",
    "varied",
    "fading",
    "modulated",
)
