"""The folders of the author's machine stay out of pages."""

import pytest
import torch

import nbviz
from nbviz.privacy import without_folders
from tests.display.viewing import documents


@pytest.mark.parametrize(
    ("message", "cut"),
    [
        ("see file:///home/me/a.py", "see a.py"),
        ("see file:///C:/Users/me/a.py", "see a.py"),
        ("path=/home/me/a.py, [/home/me/b.py] `/home/me/c.py`", "path=a.py, [b.py] `c.py`"),
        ("/home/me/a.py and /home/my files/b.py", "a.py and b.py"),
        ("no folder '/usr/me/data'", "no folder 'data'"),
        (r"c:\Users\me\a.py 'C:\\Users\\me\\b' \\host\me\c.py", "a.py 'b' c.py"),
        ("https://pytorch.org/docs/stable/a.html", None),
        ("node /encoder/layer/MatMul failed", None),
        ("a/b/c.py: 1 / 2 / 3.5", None),
    ],
)
def test_folders_are_cut_from_messages(message, cut):
    assert without_folders(message) == (cut or message)


def test_a_failure_has_no_folder():
    def failing(x):
        raise ValueError("see file:///home/me/a.py")

    (scene,) = documents(nbviz.show(failing, torch.ones(1)).to_html())
    assert scene["ops"][-1]["problem"] == "ValueError: see a.py"
