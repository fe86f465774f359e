"""From a program to an outline of groups, their layouts, and the document that the viewer draws."""

from nbviz.scene.document import write_document
from nbviz.scene.scene import Scene
from nbviz.scene.shelf import Shelf
from nbviz.scene.view import View

__all__ = ["Scene", "Shelf", "View", "write_document"]
