"""Watch a PyTorch model."""
