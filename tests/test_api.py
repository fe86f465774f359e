import subprocess
import sys
from pathlib import Path

import nbviz

PUBLIC = """
    Block Change Dialect Diff Divergence FeedFetchError Finding Format GraphWidget History
    NbvizError Op Program Scope StoredArray StoredFile Summary Table TensorView TraceError Var
    check_format diff export has_feed_operators has_fetch_operators load load_ipython_extension
    report show tensor trace unload_ipython_extension watch
"""


def test_public_names_exist_and_are_in_the_manual():
    assert sorted(nbviz.__all__) == PUBLIC.split()
    manual = (Path(__file__).parent.parent / "docs/api.md").read_text()
    for name in nbviz.__all__:
        assert getattr(nbviz, name).__name__ == name
        assert f"`{name}" in manual


def test_importing_the_package_imports_nothing_else():
    code = "import sys, numpy; known = {*sys.modules}; import nbviz; print({*sys.modules} - known)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "{'nbviz'}\n"


def test_drawing_imports_no_framework():
    code = (
        "import sys, nbviz, nbviz.example\n"
        "nbviz.show(nbviz.example.example_model()).to_html()\n"
        "print({'torch', 'paddle', 'jax', 'onnxruntime'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "set()\n"
