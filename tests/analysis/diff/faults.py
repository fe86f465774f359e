"""Published models, and seeded faults of the kinds that exports and ports have."""

import random
from contextlib import contextmanager
from unittest import mock

import torch
from torch import nn

from tests.published import pretrained

REPOS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "distilgpt2": "distilbert/distilgpt2",
    "resnet": "microsoft/resnet-50",
}


class Outputs(nn.Module):
    """A model of transformers with one input and one output, under its own modules' names."""

    def __init__(self, model, **settings):
        super().__init__()
        self.model, self.settings = model, settings

    def forward(self, x):
        mask = {} if x.is_floating_point() else {"attention_mask": x > 0}
        return self.model(x, **mask, **self.settings)[0]


def published(name, **options):
    import transformers

    random_state = torch.Generator().manual_seed(0)
    if name == "resnet":
        model = pretrained(transformers.AutoModelForImageClassification, REPOS[name])
        return Outputs(model).eval(), torch.randn(1, 3, 224, 224, generator=random_state)
    ids = torch.randint(1000, 20000, (2, 16), generator=random_state)
    if name == "minilm":
        model = pretrained(transformers.AutoModel, REPOS[name], add_pooling_layer=False, **options)
        return Outputs(model).eval(), ids
    model = pretrained(transformers.AutoModelForCausalLM, REPOS[name], **options)
    return Outputs(model, use_cache=False).eval(), ids


def export(model, x, path, *, dynamo):
    with torch.no_grad():
        torch.onnx.export(model, (x,), path, dynamo=dynamo, verbose=False)
    return path


def sites(model):
    """For each kind of fault, the names of the modules that can have it."""
    kinds = {
        "row": ("Linear", "Conv1D", "Conv2d"),
        "softmax": ("BertSelfAttention", "GPT2Attention"),
        "epsilon": ("LayerNorm", "BatchNorm2d"),
        "activation": ("GELUActivation", "NewGELUActivation", "GELU", "ReLU"),
    }
    modules = [
        (name, type(m).__name__) for name, m in model.named_modules() if "lm_head" not in name
    ]
    found = {kind: [name for name, of in modules if of in types] for kind, types in kinds.items()}
    return {kind: names for kind, names in found.items() if names}


def choose(places, seed):
    kind = list(places)[seed % len(places)]
    return kind, random.Random(seed).choice(places[kind])


@contextmanager
def planted(model, kind, name, seed=0):
    """A wrong softmax needs the model's attention to be `eager`."""
    module = model.get_submodule(name)
    forward, softmax = module.forward, nn.functional.softmax

    def wrong_axis(*args, **kwargs):
        with mock.patch.object(nn.functional, "softmax", lambda x, dim, **k: softmax(x, -2, **k)):
            return forward(*args, **kwargs)

    if kind == "row":
        weight = module.weight.detach().clone()
        weight[random.Random(seed).randrange(len(weight))] *= 1.5
        changes = {"weight": nn.Parameter(weight)}
    else:
        changes = {
            "softmax": {"forward": wrong_axis},
            "epsilon": {"eps": 1e-3},
            "activation": {"forward": lambda x: x},
        }[kind]
    before = {key: getattr(module, key) for key in changes}
    try:
        for key, value in changes.items():
            setattr(module, key, value)
        yield model
    finally:
        for key, value in before.items():
            setattr(module, key, value)


@torch.no_grad()
def changes_the_output(model, x, slip, seed):
    """By more than rounding does. A trained model has dead rows, which do not."""
    plain = model(x)
    with planted(model, *slip, seed):
        return (model(x) - plain).norm() > 1e-5 * plain.norm()


def names(found, module):
    """Whether a divergence names the module: itself, or a convolution and its batch norm."""
    scopes = {".".join(op.scope) for op in found.stretch}
    is_folded = module in scopes and len(scopes) == 2 and found.scope == module.rpartition(".")[0]
    return f"{found.scope}.".startswith(f"{module}.") or is_folded
