"""The viewer's stable hooks."""

import nbviz
from nbviz.example import example_model

DETAILS = '[data-panel="details"]'
READY = '.nbviz[data-state="ready"]'


def node(viewer, node_id):
    return viewer.locator(f'[data-node="{node_id}"]')


def search(viewer, text):
    viewer.locator("input[type=search]").fill(text)
    viewer.locator("input[type=search]").press("Enter")


def example():
    """The built-in example, with its first layer and that layer's attention open."""
    graph = nbviz.show(example_model())
    graph.expanded = [graph.groups[0], "layer.0", "layer.0/attention"]
    return graph
