from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOKS = [
    pytest.param(path, marks=[pytest.mark.thorough] * ("from_pretrained" in path.read_text()))
    for path in sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
]


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_shows_something(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)
