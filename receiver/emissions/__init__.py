"""Joins what successive slots show into emissions: one for each transmission."""
