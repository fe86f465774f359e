import pickle
import resource
import subprocess
import sys

import onnx
import pytest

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
