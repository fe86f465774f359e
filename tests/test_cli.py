import os
import pickle
import pty
import resource
import subprocess
import sys
import termios

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from nbviz import __version__, load
from nbviz.cli import main
from nbviz.example import example_model


@pytest.fixture
def nbviz(tmp_path):
    onnx.save(example_model(), tmp_path / "模型 one.onnx")

    def run(*args, **options):
        command = [sys.executable, "-m", "nbviz", *args]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


def check_refusal(result, *words):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert all(word in line for word in words), line


def test_writes_a_page_that_draws(nbviz, tmp_path, page):
    assert nbviz("模型 one.onnx", "-o", "out.html").stdout == "out.html\n"
    page.goto((tmp_path / "out.html").as_uri())
    page.wait_for_selector('.nbviz[data-state="ready"] [data-node="layer.0"]')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (pickle.dumps({"w": [1.0]}), "pickle"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "LFS"),
    ],
)
def test_bad_input_is_one_line_and_keeps_the_old_page(nbviz, tmp_path, content, cause):
    (tmp_path / "bad.onnx").write_bytes(content)
    (tmp_path / "out.html").write_text("old")
    check_refusal(nbviz("bad.onnx", "-o", "out.html"), "bad.onnx", cause)
    assert (tmp_path / "out.html").read_text() == "old"


def test_a_write_that_fails_halfway_keeps_the_old_page(nbviz, tmp_path):
    (tmp_path / "out.html").write_text("old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = nbviz("--example", "-o", "out.html", preexec_fn=limit_file_size)
    check_refusal(result, "out.html", "too large")
    assert (tmp_path / "out.html").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_other_files_are_never_overwritten_by_a_slip(nbviz, tmp_path):
    check_refusal(nbviz("模型 one.onnx", "-o", "模型 one.onnx"), ".html")
    assert nbviz("模型 one.onnx").returncode == nbviz("模型 one.onnx").returncode == 0
    (tmp_path / "模型 one.html").write_text("my notes")
    check_refusal(nbviz("模型 one.onnx"), "模型 one.html", "-o")


def test_a_missing_folder_is_named(nbviz):
    check_refusal(nbviz("--example", "-o", "nowhere/out.html"), "nowhere/out.html", "No such")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command within this process, which is quicker."""
    monkeypatch.chdir(tmp_path)
    onnx.save(example_model(1), "a.onnx")
    onnx.save(example_model(2), "b.onnx")
    np.save("x.npy", np.full(3, 731.25))
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_help_and_version_import_nothing_heavy():
    for words, expected in (
        (["--version"], __version__),
        (["-h"], "diff"),
        (["diff", "-h"], "AFTER"),
    ):
        command = [sys.executable, "-X", "importtime", "-m", "nbviz", *words]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert expected in result.stdout
        assert "click" in result.stderr and "numpy" not in result.stderr


def test_one_model_fills_the_page_and_more_make_a_report(run, tmp_path):
    assert run("a.onnx").stdout == "a.html\n"
    assert "data-page" in (tmp_path / "a.html").read_text()
    assert run("a.onnx --report").exit_code == 0
    assert "Op counts" in (tmp_path / "a.html").read_text()
    assert run("a.onnx b.onnx x.npy --title Both").stdout == "report.html\n"
    page = (tmp_path / "report.html").read_text()
    assert page.count("data-scene=") == 2 and "<h1>Both</h1>" in page and "731.25" in page
    run("x.npy --no-values")
    assert "731.25" not in (tmp_path / "x.html").read_text()


def test_pictures(run, tmp_path):
    for name, start in {"g.png": b"\x89PNG", "g.pdf": b"%PDF", "g.dot": b"digraph"}.items():
        assert run(f"a.onnx -o {name}").stdout == f"{name}\n"
        assert (tmp_path / name).read_bytes().startswith(start)
    run("a.onnx -o g.svg --depth 0 --color-by parameters")
    picture = (tmp_path / "g.svg").read_text()
    assert "Parameters, summed" in picture and "Softmax" not in picture


def test_the_text_form(run, tmp_path):
    assert run("a.onnx --text").stdout == load("a.onnx").to_string(False) + "\n"
    assert run("a.onnx --details").stdout == load("a.onnx").to_string(False, True) + "\n"
    assert "731.25" in run("x.npy --text").stdout
    assert not list(tmp_path.glob("*.html"))


def test_diff(run, tmp_path):
    assert "No op differs" in run("diff a.onnx a.onnx").stdout
    assert "+ 16 ops in layer.1" in run("diff a.onnx b.onnx").stdout
    for options, words in (
        ("d.svg", ">added<"),
        ("d.html", "data-page"),
        ("d.html --report", "<td>added"),
    ):
        assert run(f"diff a.onnx b.onnx -o {options}").exit_code == 0
        assert words in (tmp_path / options.split()[0]).read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("diff a.onnx gone.onnx", "gone.onnx"),
        ("a.onnx gone.npy", "gone.npy"),
        ("a.onnx b.onnx -o g.png", "one model"),
        ("a.onnx --report --depth 1", "--depth"),
        ("a.onnx --text -o a.html", "--output"),
    ],
)
def test_mistakes_are_one_line(run, tmp_path, line, cause):
    result = run(line)
    assert result.exit_code == 1
    (message,) = result.stderr.splitlines()
    assert cause in message
    assert len(list(tmp_path.iterdir())) == 3


def test_a_report_is_the_same_in_every_process(nbviz, tmp_path):
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        result = nbviz("模型 one.onnx", "--report", "-o", f"{seed}.html", env=environment)
        assert result.stderr == ""
    assert (tmp_path / "1.html").read_bytes() == (tmp_path / "2.html").read_bytes()


@pytest.mark.parametrize("on_terminal", [True, False])
def test_long_work_has_a_bar_on_a_terminal_only(tmp_path, on_terminal):
    onnx.save(example_model(80), tmp_path / "long.onnx")
    script = (
        "from nbviz import cli, progress;"
        "progress.SECONDS_BEFORE_BAR = 0.001; cli.main(['long.onnx'])"
    )
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    if on_terminal:
        termios.tcsetwinsize(writer, (24, 100))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, stderr=writer, check=True)
    os.write(writer, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 4096)
    for descriptor in (reader, writer):
        os.close(descriptor)
    assert (b"%|" in shown and b"long.onnx" in shown) if on_terminal else shown == b"end"


@pytest.mark.parametrize("options", [(), ("--report",)])
def test_a_name_in_another_encoding_draws(nbviz, tmp_path, options):
    name = os.fsdecode("模型.onnx".encode("gbk"))
    onnx.save(example_model(), tmp_path / name)
    assert nbviz(name, "-o", "out.html", *options).stderr == ""
    assert ".onnx" in (tmp_path / "out.html").read_text()
