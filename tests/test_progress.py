import io
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import onnx
import pytest

from nbviz import progress
from nbviz.example import example_model
from nbviz.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_BAR", 0)


@pytest.mark.parametrize(("stream", "is_shown"), [(Terminal, True), (io.StringIO, False)])
def test_a_bar_is_for_people_and_not_for_logs(at_once, monkeypatch, stream, is_shown):
    monkeypatch.setattr(sys, "stderr", stream())
    with Progress("Tracing", unit="values") as bar:
        bar.advance(1200)
    text = sys.stderr.getvalue()
    assert "Tracing: 1,200 values" in text if is_shown else text == ""


def test_work_within_work_takes_over_the_one_line(at_once, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with Progress("outer", 4) as outer:
        outer.advance()
        with Progress("inner", 2) as inner:
            inner.advance()
            outer.advance()
        outer.advance()
    text = sys.stderr.getvalue()
    lines = [(line[:4], line.split()[-1]) for line in text.split("\r") if line.strip()]
    assert list(dict.fromkeys(lines)) == [(" 25%", "outer"), (" 50%", "inner"), (" 75%", "outer")]
    assert "\n" not in text


@pytest.mark.parametrize("on_terminal", [True, False])
@pytest.mark.parametrize(
    ("code", "label"),
    [
        ("from nbviz.hosts import cli; cli.main(['m.onnx'])", b"m.onnx"),
        ("import numpy; nbviz.tensor(numpy.zeros(2**20)).summary", b"Reading a tensor"),
    ],
)
def test_long_work_has_a_bar_on_a_terminal_only(tmp_path, on_terminal, code, label):
    onnx.save(example_model(1), tmp_path / "m.onnx")
    script = f"import nbviz.progress; nbviz.progress.SECONDS_BEFORE_BAR = 0; {code}"
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    if on_terminal:
        termios.tcsetwinsize(writer, (24, 100))
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=writer) as process:
        os.close(writer)
        shown = b""
        with suppress(OSError):  # A terminal ends with an error.
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert process.returncode == 0
    assert (b"%|" in shown and label in shown) if on_terminal else shown == b""


def test_a_bar_leaves_no_mark_on_the_process():
    script = """
import io, multiprocessing, sys, threading
from nbviz import progress
sys.stderr = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
with progress.Progress("quick") as bar:
    bar.advance()
print("tqdm" in sys.modules)
progress.SECONDS_BEFORE_BAR = 0
with progress.Progress("slow") as bar:
    bar.advance()
print("tqdm" in sys.modules, multiprocessing.get_start_method(True), threading.active_count())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["False", "True", "None", "1"]
