"""The viewer's stable hooks."""

DETAILS = '[data-panel="details"]'
READY = '.nbviz[data-state="ready"]'


def node(viewer, node_id):
    return viewer.locator(f'[data-node="{node_id}"]')


def search(viewer, text):
    viewer.locator("input[type=search]").fill(text)
    viewer.locator("input[type=search]").press("Enter")
