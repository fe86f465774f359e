"""A BERT of transformers, written again in Paddle and in JAX. `slip` plants a fault in a module."""

import math
import random
from functools import partial

import numpy as np

PARTS = {
    "q": "attention.self.query",
    "k": "attention.self.key",
    "v": "attention.self.value",
    "mix": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "norm2": "output.LayerNorm",
}
TABLES = ("word", "token_type", "position")


class Source:
    """The weights and settings of the original, by its modules' names, but for one slip."""

    def __init__(self, model, slip=(None, None), seed=0):
        self.config, self.slip, self.seed = model.model.config, slip, seed
        self.state = {name: value.numpy().copy() for name, value in model.state_dict().items()}

    def weights(self, name):
        weight = self.state[f"{name}.weight"].copy()
        if self.slip == ("row", name):
            weight[random.Random(self.seed).randrange(len(weight))] *= 1.5
        return np.ascontiguousarray(weight.T), self.state[f"{name}.bias"]

    def table(self, name):
        return self.state[f"model.embeddings.{name}_embeddings.weight"]

    def epsilon(self, name):
        return 1e-3 if self.slip == ("epsilon", name) else self.config.layer_norm_eps

    def axis(self, layer):
        return -2 if self.slip == ("softmax", f"{layer}.attention.self") else -1

    def activates(self, layer):
        return self.slip != ("activation", f"{layer}.intermediate.intermediate_act_fn")

    @property
    def layers(self):
        return [f"model.encoder.layer.{at}" for at in range(self.config.num_hidden_layers)]


def in_jax(source):
    import jax
    import jax.numpy as jnp

    first = "model.embeddings.LayerNorm"
    names = [first, *(f"{layer}.{part}" for layer in source.layers for part in PARTS.values())]
    params = {name: source.weights(name) for name in names} | {t: source.table(t) for t in TABLES}

    def bert(params, ids):
        def dense(name, x):
            return x @ params[name][0] + params[name][1]

        def norm(name, x):
            centred = x - x.mean(-1, keepdims=True)
            variance = (centred**2).mean(-1, keepdims=True) + source.epsilon(name)
            return centred * jax.lax.rsqrt(variance) * params[name][0] + params[name][1]

        x = params["word"][ids] + params["token_type"][0] + params["position"][: ids.shape[1]]
        x = norm(first, x)
        for layer in source.layers:
            part = {short: f"{layer}.{name}" for short, name in PARTS.items()}
            split = (*ids.shape, source.config.num_attention_heads, -1)
            q, k, v = (dense(part[name], x).reshape(split) for name in "qkv")
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(q.shape[-1])
            mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores, source.axis(layer)), v)
            x = norm(part["norm1"], dense(part["mix"], mixed.reshape(x.shape)) + x)
            wide = dense(part["up"], x)
            wide = jax.nn.gelu(wide, approximate=False) if source.activates(layer) else wide
            x = norm(part["norm2"], dense(part["down"], wide) + x)
        return x

    return partial(bert, jax.tree.map(jnp.asarray, params))


def in_paddle(source):
    import paddle
    from paddle import nn

    def part(name):
        weight, bias = source.weights(name)
        is_norm = weight.ndim == 1
        layer = (
            nn.LayerNorm(len(bias), source.epsilon(name)) if is_norm else nn.Linear(*weight.shape)
        )
        layer.set_state_dict({"weight": weight, "bias": bias})
        return layer

    class Block(nn.Layer):
        def __init__(self, layer):
            super().__init__()
            for short, name in PARTS.items():
                setattr(self, short, part(f"{layer}.{name}"))
            self.act = nn.GELU() if source.activates(layer) else nn.Identity()
            self.softmax = nn.Softmax(source.axis(layer))
            self.heads = source.config.num_attention_heads

        def split(self, x):
            return x.reshape([0, 0, self.heads, -1]).transpose([0, 2, 1, 3])

        def forward(self, x):
            q, k, v = self.split(self.q(x)), self.split(self.k(x)), self.split(self.v(x))
            scores = paddle.matmul(q * q.shape[-1] ** -0.5, k, transpose_y=True)
            mixed = paddle.matmul(self.softmax(scores), v).transpose([0, 2, 1, 3])
            x = self.norm1(self.mix(mixed.reshape([0, 0, -1])) + x)
            return self.norm2(self.down(self.act(self.up(x))) + x)

    class Bert(nn.Layer):
        def __init__(self):
            super().__init__()
            for name in TABLES:
                setattr(self, name, nn.Embedding(*source.table(name).shape))
                getattr(self, name).weight.set_value(source.table(name))
            self.norm = part("model.embeddings.LayerNorm")
            self.blocks = nn.Sequential(*map(Block, source.layers))

        def forward(self, ids):
            x = self.word(ids) + self.token_type(paddle.zeros_like(ids))
            return self.blocks(self.norm(x + self.position(paddle.arange(ids.shape[1]))))

    bert = Bert()
    bert.eval()
    return bert
