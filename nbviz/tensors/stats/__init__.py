"""The statistics of an array, from one pass over it."""
