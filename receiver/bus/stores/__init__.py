"""The formats of a log. Each holds the same messages, and gives them back as JSON."""
