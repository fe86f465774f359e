import io
import subprocess
import sys

import pytest

from nbviz import progress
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
