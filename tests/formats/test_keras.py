"""Keras picks its backend once, so each has a process of its own."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest

import nbviz


@pytest.mark.thorough
@pytest.mark.skipif(not importlib.util.find_spec("keras"), reason="needs Keras")
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_keras(backend, tmp_path):
    environment = os.environ | {"KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def check_a_model():
    import keras
    from keras import layers

    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            inner = layers.Dense(3, name="first"), layers.BatchNormalization(name="norm")
            self.body = keras.Sequential([*inner, layers.Dropout(0.2, name="drop")])
            self.heads = [layers.Dense(2, trainable=False), layers.Dense(1)]

        def call(self, x):
            return self.heads[1](self.heads[0](self.body(x)))

    model, x = Net(), np.arange(8, dtype="float32").reshape(2, 4)
    with pytest.raises(nbviz.NbvizError, match="not built"):
        nbviz.trace(model, x)
    model(x)
    before = [variable.numpy().copy() for variable in model.variables]
    program = nbviz.trace(model, x, {"training": True}, loss=keras.ops.sum)
    program.validate()
    for variable, value in zip(model.variables, before, strict=True):
        np.testing.assert_array_equal(variable.numpy(), value)
    assert [var.name for var in program.feeds] == ["x"]
    for each in program, nbviz.load(model):
        assert sum(var.size for var in each.parameters) == 15 + 6 + 8 + 3
        assert each.var("body.norm.moving_mean").role == "buffer"
    assert {op.scope for op in program.ops} - {(), ("body",)} == {
        *(("body", name) for name in ("first", "norm", "drop")),
        *((name,) for name in ("heads.0", "heads.1", "loss")),
    }
    assert all(op.location.startswith("test_keras.py") for op in program.ops if "body" in op.scope)
    assert program.var("heads.1.bias").grad_summary.max == 2
    plain = keras.ops.convert_to_numpy(model(x, training=True))
    assert program.fetches[0].summary.max == pytest.approx(plain.max(), abs=1e-5)
    assert len(nbviz.tensor(model.weights).summaries) == 10


if __name__ == "__main__":
    check_a_model()
