"""Where measurements come from: the emulator, surveys, recordings, flowgraphs and radios."""
