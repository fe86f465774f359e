"""From a program to an outline of groups, their layouts, and the document that the viewer draws."""

from nbviz.scene.document import build_document
from nbviz.scene.scene import Scene
from nbviz.scene.shelf import Shelf
from nbviz.scene.view import View

__all__ = ["Scene", "Shelf", "View", "build_document"]
