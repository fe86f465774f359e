"""JAX functions, traced with shapes alone."""

import jax
import jax.numpy as jnp

import nbviz


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def norm(x):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def layer(x, weights):
    with jax.named_scope("attention"):
        q, k, v = jnp.split(norm(x) @ weights["qkv"], 3, axis=-1)
        scores = jnp.where(jnp.tri(len(x), dtype=bool), q @ k.T / 16, -jnp.inf)
        x += jax.nn.softmax(scores) @ v @ weights["out"]
    with jax.named_scope("mlp"):
        return x + jax.nn.gelu(norm(x) @ weights["up"]) @ weights["down"]


def layer_weights(*stacked):
    shapes = {"qkv": (256, 768), "out": (256, 256), "up": (256, 1024), "down": (1024, 256)}
    return {name: floats(*stacked, *shape) for name, shape in shapes.items()}


def transformer():
    def predict(params, x):
        for index, weights in enumerate(params):
            with jax.named_scope(f"layer_{index}"):
                x = layer(x, weights)
        return norm(x)

    return predict, [layer_weights() for _ in range(6)], floats(16, 256)


def scanned_transformer():
    def predict(params, x):
        return norm(jax.lax.scan(lambda x, weights: (layer(x, weights), None), x, params)[0])

    return predict, layer_weights(6), floats(16, 256)


def mlp_gradient():
    def loss(params, x):
        for weights in params:
            x = jax.nn.relu(x @ weights["w"] + weights["b"])
        return jnp.square(x).mean()

    params = [{"w": floats(64, 64), "b": floats(64)} for _ in range(8)]
    return jax.grad(loss), params, floats(32, 64)


RECIPES = {recipe.__name__: recipe for recipe in (transformer, scanned_transformer, mlp_gradient)}
NAMES = list(RECIPES)


def build(name):
    function, *args = RECIPES[name]()
    return nbviz.trace(function, tuple(args), values=False)
