"""Real models, from each framework."""

import copy

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper
from torch import nn

import nbviz
from nbviz.analysis.diff import diff
from tests.programs import transformer


def compare(before, after, *args, **options):
    programs = (nbviz.trace(p, args, **options) if args else nbviz.load(p) for p in (before, after))
    result = diff(*programs)
    result.merged.validate()
    return result


def optimised(source, path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options)
    return path


def mlp(*extra):
    torch.manual_seed(0)
    layers = [layer for _ in range(3) for layer in (nn.Linear(32, 32), nn.ReLU())]
    return nn.Sequential(*layers[:2], *extra, *layers[2:]).eval()


X = torch.linspace(-2, 2, 8 * 32).reshape(8, 32)


@pytest.mark.parametrize("values", [True, "full"])
def test_minilm_and_its_optimised_form(minilm, tmp_path, values):
    ids = np.arange(1000, 1012)[None]
    feeds = ids, (ids < 1010).astype(np.int64), ids * 0
    result = compare(minilm, optimised(minilm, tmp_path / "fast.onnx"), *feeds, values=values)
    assert {op.type for op in result.added} == {"LayerNormalization", "FusedMatMul"}
    assert {op.type for op in result.changed} == {"BiasGelu"}
    assert "Softmax" not in {op.type for op in result.removed}
    assert result.first_divergence() is None


def test_names_that_the_optimiser_kept_settle_look_alikes(piper, tmp_path):
    result = compare(piper, optimised(piper, tmp_path / "fast.onnx"))
    kept = {op.name for op in result.before.ops}.intersection(op.name for op in result.after.ops)
    assert len(kept) > 1000
    assert all(result.counterpart(op).name == op.name for op in result.after.ops if op.name in kept)


def test_an_optimised_model_without_names(tmp_path):
    model = transformer(3, named=False)
    model.ir_version = 8
    path = optimised(model.SerializeToString(), tmp_path / "fast.onnx")
    x = np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32)
    result = compare(model, path, x, x[:, :4].copy(), values="full")
    assert result.removed and result.first_divergence() is None
    for op in result.after.ops:
        if op.type == "Softmax":
            assert result.counterpart(op).output_vars[0].name == op.output_vars[0].name


def test_default_attributes():
    def softmax(opset, attributes=""):
        return onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": {opset}]>
            g (float[2,3,4] x) => (float[2,3,4] y) {{ y = Softmax{attributes}(x) }}""")

    assert not compare(softmax(13), softmax(13, "<axis = -1>"))
    assert repr(compare(softmax(11), softmax(13))).endswith("~ Softmax#0: axis 1 → -1")


def test_a_half_folded_constant_is_no_divergence():
    def graph(nodes):
        return onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (float[4] y)
            <float[4] w = {{1, 2, 3, 4}}, float c = {{2}},
             int64[1] one = {{1}}, int64[1] four = {{4}}>
            {{ {nodes} y = Add(x, bias) }}""")

    before = graph("s = Shape(w) t = Expand(s, one) z = CastLike(c, x) bias = Expand(z, t)")
    after = graph("z = Cast<to = 1>(c) bias = Expand(z, four)")
    result = compare(before, after, np.ones(4, np.float32), values="full")
    assert result.counterpart(result.after.ops[1]).id == "Expand#3"
    assert result.first_divergence() is None


def test_a_folded_batch_norm_is_no_divergence_unless_it_is_wrong(tmp_path):
    rng = np.random.default_rng(0)
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]> g (float[1,2,6,6] x) => (float[1,2,2,2] y) {
            a = Conv(x, w)  b = BatchNormalization(a, scale, bias, mean, var)
            c = Softsign(b)  y = Conv(c, w2) }""")
    shapes = {"w": (2, 2, 3, 3), "w2": (2, 2, 3, 3)} | dict.fromkeys(
        ["scale", "bias", "mean", "var"], 2
    )
    for name, shape in shapes.items():
        model.graph.initializer.append(numpy_helper.from_array(rng.random(shape, np.float32), name))
    path = optimised(model.SerializeToString(), tmp_path / "fast.onnx")
    x = rng.random((1, 2, 6, 6), np.float32)
    result = compare(model, path, x, values="full")
    assert [op.type for op in result.removed] == ["BatchNormalization"]
    assert [op.id for op in result.changed] == ["Conv#0"]
    assert result.first_divergence() is None
    model.graph.initializer[2].raw_data = np.float32([5, 5]).tobytes()
    assert compare(model, path, x, values="full").first_divergence().op.id == "Conv#0"


@pytest.mark.parametrize("values", [True, "full"])
def test_two_checkpoints_of_one_live_model(values):
    model = mlp()
    before = nbviz.trace(model, X, values=values)
    assert not diff(before, nbviz.trace(model, X, values=values))
    model[:3].requires_grad_(False)
    model(X).sum().backward()
    torch.optim.SGD(model.parameters(), lr=0.01).step()
    result = diff(before, nbviz.trace(model, X, values=values))
    assert repr(result).splitlines()[-1] == "~ linear in 4: values of weight, bias"
    found = result.first_divergence()
    assert result.changed == [found.op] and found.by_element
    assert [label for label, _, _ in result.changes[result.divergence].values] == [
        "weight",
        "bias",
        "out",
    ]


def test_an_inserted_module_renumbers_nothing():
    result = compare(mlp(), mlp(nn.Dropout()), X, values="full")
    assert repr(result).splitlines()[-1] == "+ dropout in 2"
    assert not result.changed and not result.removed and result.first_divergence() is None
    grown, shrunk = compare(mlp(), mlp(nn.Tanh()), X), compare(mlp(nn.Tanh()), mlp(), X)
    assert grown.first_divergence().op.type == "tanh"
    assert shrunk.first_divergence().op.scope == ("2",)


class Flip(nn.Module):
    def forward(self, x):
        return x.T


def test_another_layout_for_a_while_is_no_divergence():
    plain, flipped = nn.Sequential(nn.Tanh()), nn.Sequential(Flip(), nn.Tanh(), Flip())
    for pair in ((plain, flipped), (flipped, plain)):
        assert compare(mlp(pair[0]), mlp(pair[1]), X, values="full").first_divergence() is None


def test_a_wrapped_model_is_the_same_model():
    assert not compare(mlp(), nn.Sequential(mlp()), X)


def test_attributes_and_shapes():
    before, after = (nn.Conv1d(8, 2, 3, stride=stride, bias=stride == 1) for stride in (1, 2))
    [change] = compare(before, after, X, values=False).changes.values()
    assert change.facts == [
        ("stride", "[1]", "[2]"),
        ("bias", "parameter 2", "none"),
        ("out shape", "2×30", "2×15"),
    ]


def test_other_inputs_are_told_as_such():
    result = diff(nbviz.trace(mlp(), X), nbviz.trace(mlp(), X + 1))
    assert not result.changed
    assert result.first_divergence().message.startswith("The input input already differs")


class Variance(nn.Module):
    def forward(self, x):
        x = x + 30
        return (x * x).mean(-1) - x.mean(-1) ** 2


@pytest.mark.parametrize("values", [True, "full"])
def test_float32_against_bfloat16(values):
    def halved(model):
        low = nbviz.trace(copy.deepcopy(model).bfloat16(), X.bfloat16(), values=values)
        return diff(nbviz.trace(model, X, values=values), low)

    result = halved(mlp())
    assert result.changed == result.after.ops and result.first_divergence() is None
    assert result.interface[0][1:] == ("float32", "bfloat16")
    assert result.first_divergence(rtol=1e-5) is not None
    assert (
        halved(mlp(Variance(), nn.Unflatten(0, (8, 1)), nn.Linear(1, 32)))
        .first_divergence()
        .op.type
        == "sub"
    )


def test_a_change_in_a_jax_loop():
    import jax

    def looping(step):
        return lambda x: jax.lax.scan(lambda c, row: (step(c + row), c), x[0], x)[0]

    x = X.numpy()
    result = compare(looping(jax.numpy.sin), looping(lambda v: jax.numpy.sin(v) * 2), x)
    assert [op.type for op in result.added] == ["mul"] and not result.removed + result.changed
    assert "+ mul#1.2, in the body of scan" in repr(result)
    assert result.first_divergence().op in result.after.blocks[1].ops


def test_paddle_layers(paddle):
    def network(*extra):
        paddle.seed(0)
        return paddle.nn.Sequential(paddle.nn.Linear(32, 4), *extra, paddle.nn.Linear(4, 2))

    x = paddle.to_tensor(X.numpy())
    assert not compare(network(), network(), x)
    result = compare(network(), network(paddle.nn.Tanh()), x)
    assert [op.type for op in result.added] == ["tanh"] and not result.removed + result.changed


def test_published_programs_equal_themselves_and_merge_with_others(corpus):
    paths = [corpus / name for name in ("blazeface", "lac_gru_crf", "pir_ifelse", "slanet_plus")]
    for path, other in zip(paths, [*paths[1:], paths[0]], strict=True):
        result = compare(path, path)
        assert not result.changes and not result.interface
        compare(path, other)


def test_weights_that_were_not_compared_are_not_called_equal():
    first, second = nn.Linear(32, 4), nn.Linear(32, 4)
    without_values = [nbviz.trace(model, X, values=False) for model in (first, second)]
    one_sided = [nbviz.trace(first, X), without_values[1]]
    live = [nbviz.load(first), nbviz.load(first)]
    for pair in (without_values, one_sided, live):
        result = diff(*pair)
        assert result and not result.changes
        assert result.uncompared == pair[1].parameters
    assert not diff(nbviz.load(copy.deepcopy(first)), nbviz.load(first))


def test_one_live_weight_on_both_sides_is_not_compared():
    model = nn.Linear(32, 4)
    kept, live, seen = map(nbviz.load, (copy.deepcopy(model), model, model))
    assert all(var.summary for var in seen.parameters)
    model(X).sum().backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    twin = nn.Linear(32, 4)
    twin.load_state_dict(model.state_dict(), assign=True)
    for after in (model, twin):
        [_, note] = diff(live, nbviz.load(after)).notes
        assert note.startswith("2 weights could not be compared") and "deepcopy" in note
    for before in (kept, seen):
        assert diff(before, nbviz.load(model)).notes[1:] == ["Weights that differ: 2 of 2."]


def test_live_weights_of_other_frameworks(paddle):
    import jax

    layer = paddle.nn.Linear(32, 4)
    spec = [paddle.static.InputSpec([8, 32])]
    static = paddle.jit.to_static(layer, input_spec=spec, full_graph=True)
    [_, note] = compare(static, static).notes
    assert "the same live array" in note
    weight = jax.numpy.ones((32, 4))
    jaxpr = jax.make_jaxpr(lambda x: x @ weight)(X.numpy())
    assert "live" not in repr(compare(jaxpr, jaxpr))


def test_what_statistics_and_short_texts_would_hide(tmp_path):
    images = torch.randint(0, 256, (2, 3, 224, 224)).float()
    for axis in (1, 3):
        traces = (nbviz.trace(torch.neg, x) for x in (images, images.flip(axis)))
        assert "different inputs" in diff(*traces).warnings[0]
    x, order = torch.randn(2, 768), list(range(768))
    picks = [lambda x, index=index: x[:, index] for index in (order, [*order[:-2], 767, 766])]
    assert compare(*picks, x).changed
    pages = (
        nbviz.report(compare(picks[0], pick, x), tmp_path / "a.html", values=False)
        for pick in picks
    )
    assert len({page.read_bytes() for page in pages}) == 1

    def table(rows):
        torch.manual_seed(0)
        layer = nn.Embedding(3000, 64)
        layer.weight.data[[100, 101]] = layer.weight.data[rows]
        return nbviz.trace(layer, torch.tensor([1, 2]))

    result = diff(table([100, 101]), table([101, 100]))
    assert result.changed and result.weights[0].where == "[[100, 101], :]"
