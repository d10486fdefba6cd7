"""The noise model. docs/noise.md gives its equations."""
