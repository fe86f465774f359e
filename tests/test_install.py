"""What a user installs works outside the checkout, with no Node and no `dot` on PATH."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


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
        return done.stdout

    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run("git", "clone", ROOT, "clone")
        run(sys.executable, "-m", "build", "--outdir", "dist", "clone")
        (source,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "env")
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path / "env"}))
    run(scripts / "pip", "install", "--no-compile", source)
    run(scripts / "nbviz", "--example")
    assert "nbviz-graph" in run(
        scripts / "python",
        "-c",
        "import nbviz, nbviz.example as e; print(nbviz.show(e.example_model()).to_html())",
    )
    page.goto((tmp_path / "example.html").as_uri())
    page.wait_for_selector('.nbviz[data-state="ready"] [data-node="layer.0"]')
