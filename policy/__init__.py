"""Beliefs, learning, planners and mixture design. Pure mathematics, no I/O."""
