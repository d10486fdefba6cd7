"""Saves samples as SigMF: a whole run, or each of its emissions."""
