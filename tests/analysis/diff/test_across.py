"""One model in two frameworks, with and without a fault."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import nbviz
from tests.analysis.diff import faults, ports

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"
)


def blocks(count):
    def block():
        return nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16), nn.LayerNorm(16))

    return nn.Sequential(*(block() for _ in range(count))).eval()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def export(tmp_path):
    pytest.importorskip("onnxruntime")

    def export(model, *args, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.onnx"
        torch.onnx.export(model, args, path, dynamo=False, **options)
        return path

    return export


@pytest.fixture(scope="module")
def bert():
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=99,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        initializer_range=0.2,
        attn_implementation="eager",
    )
    model = transformers.BertModel(config, add_pooling_layer=False)
    return faults.Outputs(model).eval(), torch.randint(1, 99, (2, 7))


def assert_faithful(result):
    assert result.first_divergence() is None, result
    assert result.coverage >= 0.9 and not result.warnings and not result.weights, result


def test_an_export_is_drawn_as_one_model_with_the_fault_on_it(export):
    model, x = blocks(4), torch.randn(3, 16)
    assert_faithful(result := nbviz.diff(model, export(model, x), x))
    assert not result
    broken = copy.deepcopy(model)
    broken[1][0].weight.data[5] *= 1.05
    result = nbviz.diff(nbviz.trace(model, x), nbviz.trace(export(broken, x), x))
    found = result.first_divergence()
    assert found.scope == "1.0" and found.op.scope[0] == "1" and found.op in result.after.ops
    assert result.merged is result.before and list(result.changes) == [result.divergence]
    assert not result.added and not result.removed
    [moved] = result.movements().rows
    assert (moved["weight"], moved["where"]) == ("1.0.weight", "[5, :]")
    with torch.no_grad():
        old, new = (each[1][0](each[0](x)).numpy() for each in (model, broken))
    first, *rest = result.errors().rows
    assert first["scope"] == "1.0" and max(row["added"] for row in rest) < first["added"] / 10
    relative = np.linalg.norm(new - old) / np.linalg.norm(old)
    assert first["relative"] == pytest.approx(relative, rel=1e-3)
    assert first["sqnr"] == pytest.approx(-20 * np.log10(relative), rel=1e-3)
    assert first["cosine"] == pytest.approx(
        np.vdot(old, new) / np.linalg.norm(old) / np.linalg.norm(new)
    )
    np.testing.assert_allclose(found.pair.difference(), new - old, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["onnx", "jax", "paddle"])
def test_each_kind_of_fault_is_named_at_its_module(bert, target, export, request):
    model, ids = bert
    request.getfixturevalue("paddle") if target == "paddle" else pytest.importorskip("jax")

    def other(slip, seed=0):
        if target != "onnx":
            return getattr(ports, f"in_{target}")(ports.Source(model, slip, seed))
        if slip[0] is None:
            return export(model, ids)
        with faults.planted(model, *slip, seed):
            return export(model, ids)

    assert_faithful(nbviz.diff(model, other((None, None)), ids))
    for seed in range(4):
        slip = faults.choose(faults.sites(model), seed)
        found = nbviz.diff(model, other(slip, seed), ids).first_divergence()
        assert faults.names(found, slip[1]), (slip, found)


def convnet():
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU()),
        *(nn.Conv2d(8, 8, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )
    model[1].running_var.uniform_(0.5, 2)
    model[1].bias.data.normal_()
    return model.eval()


def test_an_export_names_its_modules_as_the_model_does(export):
    model, x = blocks(2), torch.randn(3, 16)
    broken = copy.deepcopy(model)
    broken[1][2].bias.data += 1
    result = nbviz.diff(export(model, x), export(broken, x), x)
    assert result.first_divergence().scope == result.errors().rows[0]["scope"] == "1.2"
    assert result.before["1.2"].output is result.first_divergence().before


@pytest.mark.parametrize("seed", range(3))
def test_a_large_fault_is_not_charged_to_the_activation_after_it(seed, export):
    torch.manual_seed(seed)
    model, x = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 4)), torch.randn(8, 16)
    broken = copy.deepcopy(model)
    broken[0].weight.data[3] *= 4
    first, *rest = nbviz.diff(model, export(broken, x), x).ranked
    assert first.after.producer.type == "Gemm" and not any(pair.added for pair in rest)


def test_a_folded_batch_norm_is_a_stretch(export):
    model, x = convnet(), torch.randn(2, 3, 12, 12)
    assert_faithful(result := nbviz.diff(model, export(model, x), x))
    assert result and model[0].weight.shape in [var.shape for var in result.uncompared]
    with faults.planted(model, "epsilon", "1"):
        path = export(model, x)
    found = nbviz.diff(model, path, x).first_divergence()
    assert found.where.startswith("Values first differ between conv2d in 0 and batch_norm in 1")
    for name in "24":
        with faults.planted(model, "activation", name):
            path = export(model, x)
        found = nbviz.diff(model, path, x).first_divergence()
        assert found.scope == name and "leaves out" in found.where


@pytest.mark.parametrize("side", [8, 200])
def test_channels_last(side):
    jax = pytest.importorskip("jax")
    model, x = convnet()[3:], torch.randn(2, 8, side, side)
    weight, bias = (w.detach().numpy() for w in model.parameters())

    def port(kernel):
        def net(x):
            y = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, LAYOUTS)
            return jax.nn.relu(y + bias).mean((1, 2))

        return net

    last = x.numpy().transpose(0, 2, 3, 1)

    def compare(kernel):
        return nbviz.diff(nbviz.trace(model, x), nbviz.trace(port(kernel), last))

    assert_faithful(compare(weight.transpose(2, 3, 1, 0)))
    assert compare(weight.transpose(3, 2, 1, 0)).first_divergence().scope == "3"
    if side != 8:
        assert_faithful(nbviz.diff(model, port(weight.transpose(2, 3, 1, 0)), x))
    swapped = nbviz.diff(nbviz.trace(model, x), nbviz.trace(port(weight.T), last.swapaxes(1, 2)))
    assert "different inputs" in swapped.warnings[0]


LAYOUTS = ("NHWC", "HWIO", "NHWC")


def test_a_weight_that_a_port_did_not_transpose(paddle):
    model = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh())
    port = paddle.nn.Sequential(
        *(cls() for _ in "ab" for cls in (lambda: paddle.nn.Linear(16, 16), paddle.nn.Tanh))
    )
    state = {name: value.numpy().T for name, value in model.state_dict().items()}
    x = np.random.default_rng(0).normal(size=(4, 16))
    port.set_state_dict(state)
    assert_faithful(nbviz.diff(port, model, x))
    port[2].weight.set_value(model[2].weight.detach().numpy())
    assert nbviz.diff(model, port, x).first_divergence().scope == "2"


class Pair(nn.Module):
    def forward(self, first, second, cache=None):
        return first - 2 * second


def test_inputs_go_by_name_and_else_by_order(export):
    a, b = torch.randn(2, 5)
    named = export(Pair(), a, b, input_names=["first", "second"])
    lost = export(Pair(), a, b, input_names=["u", "v"])
    for path in (named, lost):
        for before, after in ((Pair(), path), (path, Pair())):
            assert not nbviz.diff(before, after, kwargs={"second": b, "cache": False, "first": a})
            assert not nbviz.diff(before, after, (a.numpy(), b.numpy()))
    assert not nbviz.diff(Pair(), lost, {"v": b, "u": a})
    assert not nbviz.diff(named, lost, kwargs={"second": b, "first": a}).first_divergence()
    with pytest.raises(nbviz.NbvizError, match="no input was given for 'v'"):
        nbviz.diff(Pair(), lost, a)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_inputs_take_each_sides_precision(dtype):
    model, x = blocks(2), torch.randn(3, 16)
    result = nbviz.diff(model, copy.deepcopy(model).to(dtype), x)
    assert result.first_divergence() is None and not result.warnings
    assert result.first_divergence(rtol=1e-9) is not None


def test_steps_that_only_one_side_has(export):
    model, x = blocks(2), torch.randn(3, 16)
    for longer, scope in (
        (nn.Sequential(*model, nn.Softmax(-1)), "2"),
        (nn.Sequential(model[0], nn.Tanh(), model[1]), "1"),
    ):
        found = nbviz.diff(model, export(longer, x), x).first_divergence()
        assert found.op.scope == (scope,) and "which only" in found.where


@pytest.mark.parametrize("how", ["traces", "trained", "across"])
def test_one_block_added_and_another_removed(how, export):
    before, x = blocks(6), torch.randn(3, 16)
    after = copy.deepcopy(nn.Sequential(before[0], blocks(1)[0], *before[1:4], before[5]))
    if how == "trained":
        for weight in after.parameters():
            weight.data += 0.01 * torch.randn_like(weight)
    result = nbviz.diff(before, export(after, x) if how == "across" else after, x)
    assert [{op.scope[0] for op in ops} for ops in (result.added, result.removed)] == [{"1"}, {"4"}]
    assert how == "trained" or not result.changed


def test_what_was_not_compared_is_said_first(export):
    class Both(nn.Sequential):
        def forward(self, x):
            return x.sum(0), super().forward(x)

    x = torch.randn(3, 16)
    result = nbviz.diff(Both(*blocks(2)), export(nn.Sequential(Sum()), x), x)
    assert result and result.first_divergence() is None and result.coverage < 0.2
    assert [line[:12] for line in repr(result).splitlines()[1:3]] == [
        "Only 1 of 9 ",
        "Outputs that",
    ]


class Sum(nn.Module):
    def forward(self, x):
        return x.sum(0)


def test_a_value_that_was_too_large_to_keep_is_run_again():
    x = torch.rand(3000, 3000)
    nudge = torch.zeros_like(x)
    nudge[1234, 56] = 0.01
    found = nbviz.diff(lambda x: (x + 0 * nudge).sqrt(), lambda x: (x + 1 * nudge).sqrt(), x)
    assert found.first_divergence().by_element
    assert "1 of 9,000,000 values differ" in found.headline and "at [1234, 56]" in found.headline
    [worst] = [pair for pair in found.pairs if pair.op.startswith("mul")]
    assert worst.largest == pytest.approx(0.01)
