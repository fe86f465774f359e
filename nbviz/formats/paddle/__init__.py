"""Paddle programs: saved files, which need no Paddle to read, and live objects."""

import re

from nbviz.deferred import deferred
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.format import Format, Framework

_FIRST_BLOCK = re.compile(rb"\n[\x80-\xff]{0,4}[\0-\x7f]\x08\0")
_FIRST_KEY = re.compile(r'\s*\{\s*"(base_code|program)"')


def is_program_desc(file: StoredFile) -> bool:
    return bool(_FIRST_BLOCK.match(file.head))


FORMAT = Format(
    "Paddle program",
    sniff=lambda file: is_program_desc(file) or bool(_FIRST_KEY.match(file.head_text)),
    read=deferred("nbviz.formats.paddle.reader:read_file"),
    suffixes=(".pdmodel",),
    shared_suffixes=(".json",),
    filenames=("__model__",),
    twins=(".json", ".pdmodel"),
)
FRAMEWORK = Framework("paddle", "nbviz.formats.paddle.reader", oldest=(3, 0))
