"""Where scenes and cards meet the user: the widget, HTML pages and the IPython extension."""
