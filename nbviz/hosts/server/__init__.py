"""Reads files for JupyterLab, in a process of its own."""
