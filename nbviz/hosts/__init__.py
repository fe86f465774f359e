"""Where graphs are shown: the widget, IPython, the Jupyter server and the command line."""
