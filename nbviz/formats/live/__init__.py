"""What the readers of live models share."""
