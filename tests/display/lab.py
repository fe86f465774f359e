"""A real JupyterLab, for tests and benchmarks."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect

SETTINGS = {
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension/notification": {
        "fetchNews": "false",
        "checkForUpdates": False,
    },
}


class Lab:
    """A real JupyterLab on loopback, driven through a browser tab."""

    def __init__(self, root, url, token, env):
        self.root, self.url, self.token, self.env = root, url, token, env

    def write(self, name, *sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.root / name)
        return self.root / name

    def jupyter(self, *args):
        command = [sys.executable, "-m", "jupyter", *map(str, args)]
        subprocess.run(command, env=self.env, cwd=self.root, check=True, capture_output=True)

    def open(self, page, name):
        page.goto(f"{self.url}lab/tree/{name}?token={self.token}&reset")
        self.wait_until_idle(page)
        page.evaluate("jupyterapp.shell.collapseLeft()")

    def wait_until_idle(self, page):
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'",
            timeout=90_000,
        )

    def command(self, page, name, **args):
        page.evaluate("([n, a]) => jupyterapp.commands.execute(n, a).then(() => {})", [name, args])

    def cell(self, page, index):
        return page.locator(".jp-Notebook .jp-CodeCell").nth(index)

    def run(self, page, index):
        """Run a cell to its end, and return its output area."""
        page.evaluate("i => {jupyterapp.shell.currentWidget.content.activeCellIndex = i}", index)
        self.command(page, "notebook:run-cell")
        output = self.cell(page, index).locator(".jp-OutputArea").first
        expect(output.locator('[data-mime-type="application/vnd.jupyter.error"]')).to_have_count(0)
        return output

    def shut_down_kernels(self):
        for session in json.loads(self._api("sessions")):
            self._api(f"sessions/{session['id']}", "DELETE")

    def _api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.url}api/{path}", headers=headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read()


@contextmanager
def running_lab(home, root):
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = {**os.environ, **{name: str(home / name) for name in folders}}
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env["PATH"]])
    for plugin, settings in SETTINGS.items():
        path = home / "JUPYTER_CONFIG_DIR/lab/user-settings" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    shutil.copy(Path(__file__).with_name("jupyter_server_config.py"), home / "JUPYTER_CONFIG_DIR")
    token = secrets.token_hex()
    options = [
        *("--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1"),
        *(
            "--port=18888",
            f"--IdentityProvider.token={token}",
            "--LabApp.extension_manager=readonly",
        ),
    ]
    with (home / "log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=root, env=env, stdout=log, stderr=log)
    try:
        deadline, runtime = time.monotonic() + 90, home / "JUPYTER_RUNTIME_DIR"
        # The file exists a moment before it is written.
        while not (info := "".join(map(Path.read_text, runtime.glob("jpserver-*.json")))):
            assert server.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.2)
        yield Lab(root, json.loads(info)["url"], token, env)
    finally:
        server.terminate()
        server.wait(60)
