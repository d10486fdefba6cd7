"""The simulated world: Markov occupancy, signals and noise. No I/O."""
