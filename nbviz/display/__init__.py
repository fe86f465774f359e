"""The name by which Jupyter's configuration knows the server extension."""
