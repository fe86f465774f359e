"""A package for each source of programs, and the registry that picks among them."""
