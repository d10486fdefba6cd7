"""The live page, and the drawing code that the report shares with it."""
