"""In float16, each op reads the values that are shown, wherever the run is cut."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import nbviz
from nbviz.analysis import find_nan
from nbviz.formats.files import running

X = np.float16([300, 0.1, 7, 1e-4])


def computed(program):
    return {var.name: var.read() for op in program.global_block().ops for var in op.output_vars}


@pytest.mark.parametrize("budget", [running.MEMORY_BUDGET, 40, 1])
@pytest.mark.parametrize(
    "nodes",
    [
        "square = Mul(x, x)  root = Sqrt(square)  y = Div(square, root)",
        "square = Mul(x, x)  turned = Transpose(square)  y = Sqrt(turned)",
        "square = Mul(x, x)  wide = Cast <to = 1> (square)  y = Sqrt(wide)",
        "w = Cast <to = 1> (x)  big = Mul(w, w)  narrow = Cast <to = 10> (big)  y = Sqrt(narrow)",
        "square = Mul(x, x)  y = IsInf(square)",
        "square = Mul(x, x)  rows = SplitToSequence(square)  y = SequenceLength(rows)",
        "y = local.Root(x)",
    ],
)
def test_values_are_those_of_real_float16(model, monkeypatch, nodes, budget):
    monkeypatch.setattr(running, "MEMORY_BUDGET", budget)
    proto = model(
        f"""g (float16[4] x) => (y) {{ {nodes} }}
        <domain: "local", opset_import: ["": 21]>
        Root (v) => (out) {{ square = Mul(v, v)  out = Sqrt(square) }}""",
        21,
    )
    program = nbviz.trace(proto, X, values="full")
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(proto).run(None, {"x": X}, intermediate=True)
    for op in program.global_block().ops:
        (var,) = op.output_vars
        if var.name != "rows":
            np.testing.assert_array_equal(var.read(), expected[var.name], var.name)


def test_a_value_of_unknown_type_is_rounded_too(model):
    text = """g (float16[4] x) => (y) { axis = Constant<value=int32 {0}>()
        a = com.microsoft.ExpandDims(x, axis)  b = Mul(a, a)  y = Sqrt(b) }"""
    proto = model(text)
    proto.opset_import.add(domain="com.microsoft", version=1)
    assert nbviz.load(proto).var("b").dtype is None
    assert nbviz.trace(proto, X).var("y").summary.posinf == 1


def test_an_overflow_is_the_cause_of_the_nan(model):
    text = "g (float16[4] x) => (y) { big = Mul(x, x)  root = Sqrt(big)  y = Div(big, root) }"
    program = nbviz.trace(model(text), X[[0, 1, 2, 2]])
    finding = find_nan(program)
    assert (finding.op.type, finding.inf_op.type) == ("Div", "Mul")
    assert "rounded to float16" in program.notes[0]
    assert not nbviz.trace(model(text.replace("float16", "float")), X).notes


@pytest.mark.slow
def test_minilm_in_float16_is_the_same_for_any_budget(minilm, monkeypatch):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    proto = convert_float_to_float16(onnx.load(minilm))
    ids = np.arange(1000, 1014).reshape(2, 7)
    feeds = {"input_ids": ids, "attention_mask": ids < 1012, "token_type_ids": ids * 0}
    whole = nbviz.trace(proto, kwargs=feeds, values="full")
    monkeypatch.setattr(running, "MEMORY_BUDGET", 1)
    np.testing.assert_equal(
        computed(nbviz.trace(proto, kwargs=feeds, values="full")), computed(whole)
    )
    session = onnxruntime.InferenceSession(minilm)
    (expected,) = session.run(None, {name: feed.astype("int64") for name, feed in feeds.items()})
    assert whole.fetches[0].dtype == "float16"
    np.testing.assert_allclose(whole.fetches[0].read(), expected, atol=0.05)
