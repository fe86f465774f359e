"""A package, so that it hides the `tests` that some wheels install, such as torchvista's."""
