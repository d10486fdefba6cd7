"""Samples from the ZMQ stream sinks of GNU Radio."""
