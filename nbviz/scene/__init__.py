"""An outline's boxes and layouts, and the answers to the viewer's requests."""

from nbviz.scene.chunks import Chunks
from nbviz.scene.document import write_document
from nbviz.scene.scene import Scene
from nbviz.scene.view import View

__all__ = ["Chunks", "Scene", "View", "write_document"]
