"""IQ files and pipes: their samples, and what metadata, a header or a name says of them."""
