"""Write the samples beside this file with TensorFlow and Keras 2, which the tests do not need.

pip install tensorflow-cpu tf-keras && python make.py
"""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)
OPTIMIZE = tf.lite.Optimize


def with_random_weights(model):
    model.set_weights([np.random.uniform(0.1, 1, each.shape) for each in model.get_weights()])
    return model


def convert(name, converter, **settings):
    for key, value in settings.items():
        setattr(converter.target_spec if key == "supported_types" else converter, key, value)
    Path(f"{name}.tflite").write_bytes(converter.convert())


def of_function(function, shape):
    concrete = tf.function(lambda x: function(x)).get_concrete_function(tf.TensorSpec(shape))
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete], function)


class Stateful(tf.Module):
    def __init__(self):
        self.total, self.weight = tf.Variable(tf.ones(3)), tf.Variable(tf.random.normal((3, 3)))

    @tf.function(input_signature=[tf.TensorSpec((None, 3), name="x")])
    def apply(self, x):
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: x @ self.weight, lambda: -x)
        _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y)), (0, y))
        return {"y": y + self.total}

    @tf.function(input_signature=[tf.TensorSpec((3,), name="step")])
    def add(self, step):
        return {"total": self.total.assign_add(step)}


def tflite_files():
    stack = [
        layers.Conv2D(4, 3, activation="relu", input_shape=(6, 6, 2), name="conv"),
        layers.DepthwiseConv2D(2, name="depthwise"),
        layers.Conv2DTranspose(8, 3, strides=2, name="up"),
        layers.Reshape((49, 8)),
        layers.GlobalAveragePooling1D(name="pool"),
        layers.Dense(32, name="head"),
    ]
    model = with_random_weights(keras.Sequential(stack))
    of_model = tf.lite.TFLiteConverter.from_keras_model
    convert("float32", of_model(model), _experimental_use_buffer_offset=True)
    convert(
        "float16", of_model(model), optimizations=[OPTIMIZE.DEFAULT], supported_types=[tf.float16]
    )
    weights = model.get_weights()
    weights[0] *= np.random.rand(*weights[0].shape) < 0.1
    weights[-2] *= np.repeat(np.random.rand(2, 32) < 0.15, 4, 0)
    model.set_weights(weights)
    convert("sparse", of_model(model), optimizations=[OPTIMIZE.EXPERIMENTAL_SPARSITY])
    stack = [layers.LSTM(4, return_sequences=True, input_shape=(5, 3)), layers.GRU(3)]
    convert("recurrent", of_function(with_random_weights(keras.Sequential(stack)), (1, 5, 3)))
    convert("custom", of_function(lambda x: tf.math.erf(x + 1) * 2, (4,)), allow_custom_ops=True)
    module = Stateful()
    tf.saved_model.save(module, "saved", {"apply": module.apply, "add": module.add})
    convert("signatures", tf.lite.TFLiteConverter.from_saved_model("saved"))
    Path("saved_model.head").write_bytes(Path("saved/saved_model.pb").read_bytes()[:512])
    tf.io.gfile.rmtree("saved")
    graph = tf.function(tf.tanh).get_concrete_function(tf.TensorSpec(4)).graph.as_graph_def()
    Path("frozen.pb").write_bytes(graph.SerializeToString())
    Path("frozen.pbtxt").write_text(str(graph))


def keras_files():
    a, b = keras.Input((4,), name="a"), keras.Input((5,), dtype="int32", name="b")
    shared = layers.Dense(4, name="shared")
    inner = keras.Sequential([layers.Dense(6, input_shape=(4,), name="up")], name="inner")
    tower = keras.Sequential([inner, layers.BatchNormalization(name="norm")], name="tower")
    start = keras.Input((4,))
    ends = [layers.Dense(3, name="left")(start), layers.Dense(2, name="right")(start)]
    fork = keras.Model(start, ends, name="fork")
    words = layers.Embedding(7, 4, name="embed")(b)
    words = layers.MultiHeadAttention(2, 3, name="attend")(words, words)
    words = layers.Bidirectional(layers.LSTM(2), name="read")(words)
    x = layers.Concatenate(name="join")([tower(shared(a)), tower(shared(words)), *fork(a)])
    model = keras.Model({"a": a, "b": b}, layers.Dense(1, name="head")(tf.nn.relu(x * 2)))
    with_random_weights(model).compile("adam", "mse")
    model.save("keras2.h5")
    model.save("keras2.keras")
    model.save_weights("keras2_weights.h5")
    leaves = [each for each in model.submodules if not isinstance(each, keras.Model)]
    names = ["shared", "up", "norm", "left", "right", "embed", "attend", "read", "head"]
    weights = {
        each.name: [weight.tolist() for weight in each.get_weights()]
        for each in leaves
        if each.name in names
    }
    Path("keras2.expected").write_text(json.dumps(weights))


tflite_files()
keras_files()
