"""`nbviz diff` with inputs."""

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from nbviz.hosts.cli import main

pytest.importorskip("onnxruntime")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = np.random.default_rng(0).normal(size=(7, 4)).astype(np.float32)
    for name, last, inputs in (("a", "Relu", "ids x"), ("b", "Relu", "u v"), ("c", "Abs", "ids x")):
        ids, x = inputs.split()
        model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
            g (int64[batch, n] {ids}, float[batch, n, 4] {x}) => (float[batch, n, 4] y)
            {{ rows = Gather(table, {ids}) sum = Add(rows, {x}) y = {last}(sum) }}""")
        model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
        onnx.save(model, f"{name}.onnx")
    np.savez("inputs.npz", x=np.full((1, 2, 4), -9.0), ids=[[0, 6]])
    np.save("one.npy", np.ones(3))
    return lambda words: CliRunner().invoke(main, ["diff", *words.split()])


@pytest.mark.parametrize("inputs", ["--inputs inputs.npz", "--random-inputs", "--random-inputs 3"])
def test_check_fails_only_past_the_tolerance(run, inputs):
    same, other = run(f"a.onnx b.onnx {inputs} --check"), run(f"a.onnx c.onnx {inputs} --check")
    assert same.exit_code == 0 and "No compared value differs" in same.output
    assert other.exit_code == 1 and "Values first differ at Abs#2" in other.output
    assert run(f"a.onnx c.onnx {inputs}").exit_code == 0
    assert run(f"a.onnx c.onnx {inputs} --check --atol 20").exit_code == 0


def test_the_seed_decides_the_inputs(run):
    ends = ("", "0", "--seed 0", "1")
    outputs = [run(f"a.onnx c.onnx --random-inputs {end}").output for end in ends]
    assert outputs[0] == outputs[1] == outputs[2] != outputs[3]


def test_without_inputs_any_difference_fails_the_check(run):
    assert [run(f"a.onnx {name}.onnx --check").exit_code for name in "ac"] == [0, 1]


def test_a_failed_check_still_writes_its_page(run, tmp_path):
    result = run("a.onnx c.onnx --inputs inputs.npz --check --no-values -o page.html")
    assert result.exit_code == 1 and "worst" not in result.output
    assert (tmp_path / "page.html").exists()


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--inputs gone.npz", "gone.npz"),
        ("--inputs one.npy", "no input was given for 'x'"),
        ("--inputs inputs.npz --random-inputs", "either"),
        ("--rtol 0.1", "--rtol does not apply"),
        ("--random-inputs --rtol -1", "rtol must be"),
    ],
)
def test_mistakes(run, words, cause):
    result = run(f"a.onnx b.onnx {words}")
    assert result.exit_code and cause in result.output
