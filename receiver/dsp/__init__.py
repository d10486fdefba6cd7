"""Compiled signal processing on complex64 samples."""
