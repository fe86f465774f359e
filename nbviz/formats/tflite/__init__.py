"""TensorFlow Lite models, which LiteRT runs."""

from nbviz.deferred import deferred
from nbviz.formats.format import Format

FORMAT = Format(
    "TFLite model",
    sniff=lambda file: file.head[4:8] == b"TFL3",
    read=deferred("nbviz.formats.tflite.reader:read_file"),
    suffixes=(".tflite",),
)
