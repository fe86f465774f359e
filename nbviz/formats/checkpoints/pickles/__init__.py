"""Checkpoints that are pickles. Nothing that one names is imported or called."""
