"""Chooses and builds a run's policy and decoder, and resumes what they have learned."""
