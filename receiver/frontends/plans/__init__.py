"""Channel plans, measured on one tuning or by hopping."""
