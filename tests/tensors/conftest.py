import base64
import io
import re
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

from nbviz.tensors import layout


@pytest.fixture
def small_bands(monkeypatch):
    """Lets small arrays take the paths of large ones."""
    return lambda size: monkeypatch.setattr(layout, "BAND", size)


@pytest.fixture
def pixels():
    """The RGBA pixels of the first picture in a card."""

    def decode(html):
        data = re.search(r"data:image/(?:png|webp);base64,([\w+/=]+)", unquote(html))[1]
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGBA"))

    return decode
