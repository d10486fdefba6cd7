"""Reproductions of the papers, and comparisons of policies."""
