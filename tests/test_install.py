"""What a user installs works outside the checkout, with no Node and no `dot` on PATH."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import nbviz

ROOT = Path(__file__).parent.parent


@pytest.mark.thorough
@pytest.mark.network
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_package_draws(route, tmp_path, page, monkeypatch):
    tools = tmp_path / "tools"
    tools.mkdir()
    for tool in ("git", "sh"):
        (tools / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tools))

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run("git", "clone", ROOT, "clone")
        run(sys.executable, "-m", "build", "--outdir", "dist", "clone")
        (source,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "env")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env"})
    scripts = Path(paths["scripts"])
    run(scripts / "pip", "install", "--no-compile", source)
    run(scripts / "nbviz", "--example")
    assert "nbviz-graph" in run(
        scripts / "python",
        "-c",
        "import nbviz, nbviz.example as e; print(nbviz.show(e.example_model()).to_html())",
    )
    page.goto((tmp_path / "example.html").as_uri())
    page.wait_for_selector('.nbviz[data-state="ready"] [data-node="layer.0"]')

    # JupyterLab's code is borrowed to save time. It looks for extensions under the new prefix.
    Path(paths["purelib"], "jupyterlab.pth").write_text(sysconfig.get_path("purelib"))
    monkeypatch.setenv("JUPYTERLAB_DIR", str(Path(sys.prefix, "share/jupyter/lab")))

    def listing(module):
        return re.sub(r"\x1b\[\d+m", "", run(scripts / "python", "-m", module, "list"))

    assert f"nbviz v{nbviz.__version__} enabled OK" in listing("jupyterlab.labextensions")
    on_server = listing("jupyter_server.extension.serverextension")
    assert re.search(r"nbviz.display.server enabled", on_server), on_server
    assert re.search(r"nbviz.display.server +OK", on_server), on_server
    extension = tmp_path / "env/share/jupyter/labextensions/nbviz"
    built = json.loads((extension / "package.json").read_text())["jupyterlab"]["_build"]
    assert (extension / built["load"]).is_file()

    run(scripts / "python", "-m", "jupyterlab.labextensions", "disable", "nbviz")
    assert f"nbviz v{nbviz.__version__} disabled" in listing("jupyterlab.labextensions")
    server = "jupyter_server.extension.serverextension"
    run(scripts / "python", "-m", server, "disable", "nbviz.display.server")
    assert "nbviz.display.server disabled" in listing(server)
