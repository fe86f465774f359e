import sys

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import parser

import nbviz
from nbviz.formats.files import running

X = np.float32([[1, -2, 3], [4, 5, -6]])
ADD = "g (float[N, 3] x, int64[1] k) => (y) { c = Cast <to = 1> (k)  y = Add(x, c) }"


@pytest.fixture(params=[running.MEMORY_BUDGET, 1], ids=["at once", "node by node"])
def budget(request, monkeypatch):
    monkeypatch.setattr(running, "MEMORY_BUDGET", request.param)


def assert_inference_holds(loaded, traced, symbols):
    for before, after in zip(loaded.ops, traced.ops, strict=True):
        for inferred, real in zip(before.output_vars, after.output_vars, strict=True):
            assert inferred.dtype == real.dtype
            for dim, size in zip(inferred.shape, real.shape, strict=True):
                assert (symbols.get(dim) if isinstance(dim, str) else dim) in (None, size), before


def test_minilm_equals_a_plain_run(minilm, monkeypatch):
    monkeypatch.setattr(running, "MEMORY_BUDGET", 2**24)
    ids = np.arange(1000, 1014).reshape(2, 7)
    feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    program = nbviz.trace(minilm, kwargs=feeds, values="full")
    program.validate()
    (expected,) = onnxruntime.InferenceSession(minilm).run(None, feeds)
    np.testing.assert_allclose(program.fetches[0].read(), expected, atol=1e-5)
    assert all(var.summary for op in program.ops for var in op.output_vars)
    assert_inference_holds(nbviz.load(minilm), program, {"batch_size": 2, "sequence_length": 7})


def test_pipers_inferred_shapes_are_the_real_ones(piper):
    program = nbviz.trace(piper, (np.ones((1, 9), "int64"), [9], [0.6, 1, 0.8]), values=False)
    assert_inference_holds(nbviz.load(piper), program, {"batch_size": 1, "phonemes": 9})
    assert not any(var.summary for var in (*program.fetches, *program.parameters))


@given(st.integers(1, 5), *[st.integers(-7, 7)] * 2, st.integers(-3, 3).filter(bool))
def test_slices_of_shapes_are_followed_as_the_runtime_computes_them(rank, start, end, step):
    dims = ", ".join(str(n + 1) for n in range(rank))
    proto = parser.parse_model(f"""<ir_version: 10, opset_import: ["": 13]>
        g (float[{dims}] x) => (y)
        <int64[1] a = {{{start}}}, int64[1] b = {{{end}}},
         int64[1] c = {{{step}}}, int64[1] z = {{0}}>
        {{ s = Shape(x)  part = Slice(s, a, b, z, c)  y = ConstantOfShape(part) }}""")
    real = nbviz.trace(proto, np.zeros(range(1, rank + 1))).fetches[0].shape
    inferred = nbviz.load(proto).fetches[0].shape
    assert all(dim in (None, size) for dim, size in zip(inferred, real, strict=True))
    assert step < 0 or inferred == real


def test_random_numbers_are_drawn_once(model, budget):
    text = "g (float[2, 3] x) => (y) { r = RandomNormalLike(x)  n = Neg(r)  y = Add(n, r) }"
    program = nbviz.trace(model(text), X, values="full")
    np.testing.assert_array_equal(program.var("n").read(), -program.var("r").read())
    assert program.var("y").summary.zeros == 6


def test_branches_say_why_they_have_no_values_and_functions_have_them(model, budget):
    text = """g (bool c, float[2, 3] x) => (float[2, 3] y) {
        h = local.Twice(x)  g = local.Twice(h)  k = Constant <value = float {3}> ()
        y = If(c) <then_branch = t () => (float[2, 3] a) { m = Mul(g, w)  a = Add(m, k) },
                   else_branch = e () => (float[2, 3] b) { b = Neg(h) }> }
        <domain: "local", opset_import: ["": 18]>
        Twice (v) => (out) {
            two = Constant <value = float {2}> ()  k = Mul(v, two)  out = Relu(k) }"""
    program = nbviz.trace(model(text, w=X), (True, X), values="full")
    first, second, _, branch = program.global_block().ops
    np.testing.assert_array_equal(first.blocks[0].vars["k"].read(), 2 * X)
    np.testing.assert_array_equal(second.blocks[0].vars["k"].read(), np.maximum(4 * X, 0))
    np.testing.assert_array_equal(program.fetches[0].read(), np.maximum(4 * X, 0) * X + 3)
    assert "cannot be fetched" in branch.blocks[0].vars["m"].absent


def test_sequences_text_and_bfloat16_pass_through(model, budget):
    text = """g (bfloat16[2, 3] x, string[2] words) => (y, n) {
        f = Cast <to = 1> (x)  rows = SplitToSequence(f)  j = ConcatFromSequence <axis = 1> (rows)
        y = Cast <to = 16> (j)  same = Identity(words)  n = Cast <to = 7> (same) }"""
    program = nbviz.trace(model(text), (X.astype(ml_dtypes.bfloat16), ["12", "3"]), values="full")
    assert program.var("rows").absent == "it is not a tensor"
    assert program.var("y").dtype == "bfloat16"
    np.testing.assert_array_equal(program.var("y").read().astype("float32"), X.reshape(1, 6))
    assert program.var("n").read().tolist() == [12, 3]


def test_packed_feeds_and_outputs_keep_their_values(model):
    text = "g (int4[3] x) => (y) { f = Cast <to = 1> (x)  n = Neg(f)  y = Cast <to = 22> (n) }"
    program = nbviz.trace(model(text, 21), np.array([1, -2, 7], ml_dtypes.int4), values="full")
    assert program.var("f").read().tolist() == [1, -2, 7]
    assert program.var("y").read().tolist() == [-1, 2, -7]


def test_sizes_reach_resize_from_an_earlier_stretch(model, budget):
    text = "g (float[2, 3] x, int64[2] s) => (y) { t = Add(s, s)  y = Resize(x, , , t) }"
    assert nbviz.trace(model(text), (X, [2, 3])).fetches[0].shape == (4, 6)


def test_a_failing_node_is_marked_and_earlier_values_are_kept(model, budget):
    text = "g (float[2, 3] x, int64[1] i) => (z) { a = Abs(x)  y = Gather(a, i)  z = Neg(y) }"
    with pytest.raises(nbviz.TraceError, match=r"failed at Gather.*out of data bounds") as raised:
        nbviz.trace(model(text), (X, [9]))
    program = raised.value.program
    assert [bool(op.problem) for op in program.ops] == [False, True, False]
    assert program.var("a").summary.max == 6
    assert "stopped" in program.var("z").absent


def test_the_nan_origin_is_found(model):
    text = "g (float[2, 3] x) => (z) { a = Neg(x)  b = Log(a)  z = Exp(b) }"
    assert nbviz.trace(model(text), X).nan_origin().type == "Log"


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((X,), {}, r"'k' is missing; the program takes 'x' \(float32 N×3\), 'k' \(int64 1\)"),
        ((X, [1], [2]), {}, "args has 3 feeds"),
        ((X, [1]), {"mask": X}, "no feed named 'mask'"),
        ((X, [1]), {"x": X}, "'x' is given both"),
        ((X.T, [1]), {}, r"'x' \(float32 N×3\) got the shape 3×2"),
        ((X[0], [1]), {}, "got the shape 3"),
        ((X, [0.5]), {}, r"'k' \(int64 1\) got float64 values"),
        ((X, ["1"]), {}, "not numbers"),
        ((X * 1j, [1]), {}, "got complex64 values"),
    ],
)
def test_a_wrong_feed_is_named(model, args, kwargs, message):
    with pytest.raises(nbviz.NbvizError, match=message):
        nbviz.trace(model(ADD), args, kwargs)


def test_feeds_may_be_a_dict_or_tensors(model):
    import torch

    feeds = {"k": torch.tensor([2]), "x": torch.tensor(X, requires_grad=True).double()}
    assert nbviz.trace(model(ADD), feeds).fetches[0].summary.max == 7


def test_a_missing_runtime_gives_the_install_command(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(nbviz.NbvizError, match="pip install onnxruntime"):
        nbviz.trace(model(ADD), (X, [1]))


def test_an_input_with_a_default_is_fed_by_name(model, save, budget):
    text = """g (int64[2] size, float[2, 3] w, float[2, 3] x) => (y)
        { sum = Sub(x, w)  scaled = Mul(sum, k)  y = Reshape(scaled, size) }"""
    path = save(model(text, size=np.int64([1, 6]), w=X * 3, k=np.float32(2)))
    session = onnxruntime.InferenceSession(path)
    for extra in ({}, {"w": X * 5}, {"w": X * 5, "size": np.int64([3, 2])}):
        (expected,) = session.run(None, {"x": X, **extra})
        for call in ((X, extra), ({"x": X, **extra},)):
            program = nbviz.trace(path, *call, values="full")
            np.testing.assert_array_equal(program.fetches[0].read(), expected, strict=True)
            assert {var.name for var in program.feeds} == {"x", *extra}
            assert [var.name for var in program.parameters] == ([] if extra else ["w"])
    with pytest.raises(nbviz.NbvizError, match=r"'w' .* got the shape 3"):
        nbviz.trace(path, X, {"w": X[0]})
    with pytest.raises(nbviz.NbvizError, match="no feed named 'k'"):
        nbviz.trace(path, X, {"k": 1})
