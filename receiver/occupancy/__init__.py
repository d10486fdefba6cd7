"""Sums decisions over time, for the `occupancy` message and for the report."""
