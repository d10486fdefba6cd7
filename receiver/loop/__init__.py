"""The one loop that every source runs through: slot after slot, from plan to messages."""
