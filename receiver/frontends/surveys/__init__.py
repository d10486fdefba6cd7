"""Survey logs and tables, replayed as the emulator's occupancy."""
