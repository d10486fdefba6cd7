"""What IQ files say of their samples, by metadata, header or name."""
