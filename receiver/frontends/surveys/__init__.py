"""Survey logs and tables: measured as they stand, or replayed through the emulator."""
