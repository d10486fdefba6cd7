"""The messages, and the ways they travel: ZMQ and log files."""
