"""The analog compressive sampler: K coherent branches behind a mixer."""
