"""What the explorer in `js/src/explorer/` is told of a tensor."""
