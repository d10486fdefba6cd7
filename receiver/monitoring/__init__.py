"""Outputs that run beside the receiver: MQTT, Prometheus, and those of one's own."""
