"""From measurements to evidence about each channel."""
