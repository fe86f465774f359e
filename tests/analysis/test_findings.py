"""Each kind of finding is planted and found, and healthy models have none."""

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import nbviz
from nbviz.example import example_model


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(16, 32)


def stack(depth=3, activation=nn.ReLU, gain=2**0.5):
    layers = [nn.Linear(32, 32) for _ in range(depth)]
    for layer in layers:
        nn.init.normal_(layer.weight, std=gain / 32**0.5)
    return nn.Sequential(*(each for layer in layers for each in (layer, activation())))


class Wrapped(nn.Module):
    def __init__(self, call, **members):
        super().__init__()
        self.call = call
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, x):
        return self.call(self, x)


def found(model, x, **options):
    return [(each.kind, each.message) for each in nbviz.trace(model, x, **options).findings]


def only(model, x, kind, **options):
    [finding] = nbviz.trace(model, x, **options).findings
    assert finding.kind == kind
    return finding


@pytest.mark.parametrize("rows", [1, 16])
@pytest.mark.parametrize("depth", [1, 12])
def test_a_healthy_stack_has_none(x, depth, rows):
    assert found(stack(depth), x[:rows], loss=torch.sum) == []


@given(
    st.integers(0, 1000),
    st.integers(1, 40),
    st.sampled_from([1, 3, 20]),
    st.sampled_from([torch.randn, torch.ones, torch.zeros]),
)
def test_a_new_network_has_no_dead_units(seed, width, rows, make):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(5, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    assert found(model, make(rows, 5), loss=torch.sum) == []


def test_an_overflow_that_makes_nan_is_one_finding(x):
    model = nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32)).half()
    model[0].weight.data *= 1e5
    assert only(model, x.half(), "nan").op.type == "layer_norm"


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_values_near_the_limit_of_float16(x, dtype):
    model = stack().to(dtype)
    model[2].weight.data *= 50_000 / model[:3](x.to(dtype)).abs().max().item()
    model[4].weight.data *= 0.1
    finding = only(model, x.to(dtype), "overflow")
    assert finding.op.scope == ("2",) and "76% of float16's range" in finding.message


def test_an_outlier_channel_is_named_once_though_the_residual_carries_it(x):
    layers = nn.ModuleList(nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 32)) for _ in range(4))
    layers[1][1].bias.data[7] = -900

    def call(self, x):
        for layer in self.layers:
            x = x + layer(x)
        return x

    finding = only(Wrapped(call, layers=layers), x, "outlier")
    assert finding.message.startswith("layers.1.1 makes 90") and "channel 7" in finding.message


@pytest.mark.parametrize("fill", [-1e4, -1e9, torch.finfo(torch.float32).min, -torch.inf])
def test_a_mask_is_no_fault(x, fill):
    hidden = torch.ones(16, 16, dtype=torch.bool).triu(1)
    scores = Wrapped(lambda self, x: (x @ x.T).masked_fill(hidden, fill))
    assert found(nn.Sequential(scores, nn.Softmax(-1)), x) == []


@pytest.mark.parametrize("rows", [1, 16])
@pytest.mark.parametrize(("dead", "words"), [(32, "All 32 units"), (12, "12 of the 32 units")])
def test_dead_units(x, dead, words, rows):
    model = stack(activation=lambda: nn.ReLU(inplace=True))
    model[2].bias.data[:dead] = -40
    model[4].bias.data.fill_(-0.1)
    finding = only(model, x[:rows], "dead", loss=torch.sum)
    assert finding.message.startswith(f"{words} of layer 3 are dead")


def test_dead_channels_of_a_convolution(x):
    model = nn.Sequential(nn.Conv2d(2, 8, 3), nn.BatchNorm2d(8), nn.ReLU()).eval()
    model[1].bias.data[:4] = -30
    assert "4 of the 8 units" in only(model, x.view(1, 2, 16, 16), "dead").message


def test_a_module_that_is_never_called_is_one_finding(x):
    model = Wrapped(lambda self, x: self.body(x), body=stack(), head=stack(2))
    message = only(model, x, "unused", loss=torch.sum).message
    assert message == "head is never called: 2.11K parameters take no part in the result."
    model.head.requires_grad_(False)
    assert found(model, x) == []
    model.scale = nn.Parameter(torch.ones(1))
    assert "scale is never used: 1 parameter takes" in only(model, x, "unused").message


def test_an_unused_initializer():
    model = example_model(1)
    assert nbviz.load(model).findings == []
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((9, 9), "f"), "spare"))
    assert [finding.var.name for finding in nbviz.load(model).findings] == ["spare"]


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (lambda self, x: self.b(self.a(x).detach() * 2), "detach"),
        (lambda self, x: self.b(self.a(x).round()), "the slope of round"),
        (lambda self, x: self.b(torch.no_grad()(self.a)(x)), "ran with gradients off"),
        (lambda self, x: (self.a(x), self.b(x))[1], "does not reach the loss"),
    ],
)
def test_weights_that_get_no_gradient(x, call, why):
    model = Wrapped(call, a=stack(2), b=stack(1))
    message = only(model, x, "no-gradient", loss=torch.sum).message
    assert message.startswith("a: 2.11K parameters get no gradient") and why in message
    model.a.requires_grad_(False)
    assert found(model, x, loss=torch.sum) == []


def test_a_fresh_lora_is_no_fault(x):
    down, up = nn.Linear(32, 2, bias=False), nn.Linear(2, 32, bias=False)
    nn.init.zeros_(up.weight)
    base = stack().requires_grad_(False)
    model = Wrapped(lambda m, x: m.base(x) + m.up(m.down(x)), base=base, down=down, up=up)
    assert found(model, x, loss=torch.sum) == []


@pytest.mark.parametrize(
    ("activation", "gain", "kind"),
    [(nn.Sigmoid, 1, "vanishing-gradient"), (nn.ReLU, 5, "exploding-gradient")],
)
def test_gradients_by_depth(x, activation, gain, kind):
    finding = only(stack(12, activation, gain), x, kind, loss=torch.sum)
    assert finding.op.scope == ("0",) and "11 layers earlier" in finding.message


def test_jax(x):
    import jax

    def model(weights, x):
        hidden = jax.nn.relu(x @ weights["a"] - 100 * (np.arange(32) < 16))
        return jax.lax.stop_gradient(hidden) @ weights["b"]

    weights = {name: np.eye(32, dtype="f") for name in "ab"}
    [dead] = nbviz.trace(model, (weights, x.numpy()), loss=lambda y: y.sum()).findings[:1]
    assert dead.message.startswith("16 of the 32 units")


def test_paddle(paddle, x):
    layer = paddle.nn.Sequential(paddle.nn.Linear(32, 32), paddle.nn.ReLU())
    assert found(layer, paddle.to_tensor(x.numpy())) == []
    layer[0].bias.set_value(np.full(32, -50, "f"))
    assert only(layer, paddle.to_tensor(x.numpy()), "dead").op.type == "relu"


TEXT = "The keys to the old cabinet are on the table by the door."


def published_trace(pretrained, repo, kind):
    import transformers

    model = pretrained(getattr(transformers, f"AutoModel{kind}"), repo, dtype=torch.float32)
    if "Image" in kind:
        picture = torch.randn(1, 3, 28, 28, generator=torch.manual_seed(0))
        inputs = {"pixel_values": nn.functional.interpolate(picture, 224, mode="bicubic")}
        return nbviz.trace(model, kwargs=inputs, loss=lambda out: out[0].square().mean())
    tokenizer = pretrained(transformers.AutoTokenizer, repo)
    inputs = dict(tokenizer(TEXT, return_tensors="pt"))
    inputs["labels"] = inputs["input_ids"]
    return nbviz.trace(model, kwargs=inputs, tokenizer=tokenizer, backward=True)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("repo", "kind"),
    [
        ("distilbert/distilbert-base-uncased", "ForMaskedLM"),
        ("distilbert/distilgpt2", "ForCausalLM"),
        ("FacebookAI/roberta-base", "ForMaskedLM"),
        ("google-bert/bert-base-uncased", "ForMaskedLM"),
        ("google-t5/t5-small", "ForSeq2SeqLM"),
        ("google/vit-base-patch16-224", "ForImageClassification"),
        ("microsoft/resnet-50", "ForImageClassification"),
        ("openai-community/gpt2", "ForCausalLM"),
    ],
)
def test_a_healthy_published_model_has_none(pretrained, repo, kind):
    assert published_trace(pretrained, repo, kind).findings == []


@pytest.mark.thorough
def test_the_massive_channel_of_smollm2(pretrained):
    [finding] = published_trace(pretrained, "HuggingFaceTB/SmolLM2-135M", "ForCausalLM").findings
    assert finding.message.startswith("model.layers.11.mlp") and "channel 507" in finding.message
