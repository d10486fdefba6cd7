"""Finds the noise floor without being told it."""
