"""The noise model. docs/method.md gives its equations."""
