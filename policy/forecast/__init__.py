"""Forecasts of each channel's occupancy, learned online. Times are in slots, whole or not."""
