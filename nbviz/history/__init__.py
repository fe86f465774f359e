"""A watched run: its numbers by step, its file, and what they show."""
