"""Where measurements come from: the emulator, recordings and radios."""
