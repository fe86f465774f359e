"""Record a training loop into a `History`, without changing what it computes."""
