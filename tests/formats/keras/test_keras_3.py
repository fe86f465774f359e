"""Files that the installed Keras writes, against the model that wrote them."""

import zipfile

import numpy as np
import pytest

import nbviz
from nbviz.analysis import op_kind
from nbviz.analysis.cost import op_cost

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

IMAGE, SEQUENCE = (9, 12, 4), (7, 6)
LAYERS = [
    (IMAGE, "Conv2D", (6, (3, 2)), {"strides": 2, "groups": 2}),
    (IMAGE, "Conv2D", (6, 3), {"dilation_rate": 2, "use_bias": False}),
    (IMAGE, "Conv2D", (6, 3), {"strides": 2, "padding": "same", "data_format": "channels_first"}),
    (SEQUENCE, "Conv1D", (5, 3), {"padding": "causal"}),
    ((3, 4, 5, 2), "Conv3D", (2, 2), {}),
    (IMAGE, "Conv2DTranspose", (3, (3, 1)), {"strides": 2}),
    (IMAGE, "Conv2DTranspose", (3, 4), {"strides": 2, "padding": "same"}),
    (IMAGE, "Conv2DTranspose", (3, (3, 4)), {"strides": 3, "padding": "same", "output_padding": 1}),
    (SEQUENCE, "Conv1DTranspose", (3, 3), {"strides": 3, "output_padding": 2}),
    (IMAGE, "DepthwiseConv2D", (3,), {"depth_multiplier": 2}),
    (IMAGE, "SeparableConv2D", (5, 3), {"strides": 2}),
    (IMAGE, "MaxPooling2D", (), {}),
    (SEQUENCE, "AveragePooling1D", (3, 2), {"padding": "same"}),
    (IMAGE, "GlobalMaxPooling2D", (), {"keepdims": True}),
    (SEQUENCE, "GlobalAveragePooling1D", (), {}),
    (IMAGE, "UpSampling2D", ((2, 3),), {}),
    (SEQUENCE, "UpSampling1D", (3,), {}),
    (IMAGE, "ZeroPadding2D", (((1, 2), (0, 4)),), {}),
    (SEQUENCE, "Cropping1D", ((1, 2),), {}),
    (IMAGE, "Resizing", (5, 6), {}),
    (IMAGE, "Flatten", (), {}),
    (IMAGE, "Reshape", ((-1, 8),), {}),
    (IMAGE, "Permute", ((3, 1, 2),), {}),
    ((3,), "RepeatVector", (4,), {}),
    (IMAGE, "BatchNormalization", (), {"scale": False}),
    (IMAGE, "LayerNormalization", (), {"center": False}),
    (IMAGE, "GroupNormalization", (2,), {}),
    (IMAGE, "Normalization", (), {}),
    (IMAGE, "PReLU", (), {}),
    (IMAGE, "SpatialDropout2D", (0.5,), {}),
    (SEQUENCE, "Dense", (3,), {"dtype": "mixed_float16"}),
    (SEQUENCE, "EinsumDense", ("abc,cde->abde", (7, 2, 3)), {"bias_axes": "de"}),
    ((5,), "Embedding", (9, 4), {}),
    (SEQUENCE, "LSTM", (3,), {"return_state": True}),
    (SEQUENCE, "GRU", (3,), {"return_sequences": True, "use_bias": False}),
]


def randomised(model):
    rng = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign((9 * rng.random(weight.shape)).astype(weight.dtype))
    return model


def saved(model, path, **options):
    model.save(path, **options)
    return nbviz.load(path)


def stored(program):
    return {var for op in program.ops for var in op.input_vars if var.role != "value"}


def check_weights(program, model):
    """Each is in the op of its own layer, under its own name."""
    assert sum(var.size for var in stored(program)) == model.count_params()
    assert sum(v.size for v in program.parameters) == sum(
        w.numpy().size for w in model.trainable_weights
    )
    layers = [each for each in model._flatten_layers() if not hasattr(each, "layers")]
    for op in program.ops:
        weights = [w for layer in layers if layer.name == op.name for w in layer.weights]
        found = [(slot, var) for slot, members in op.inputs.items() for var in members if var.read]
        ours = [(slot.rpartition(".")[2], var.dtype, var.read().tobytes()) for slot, var in found]
        assert sorted(ours) == sorted((w.name, w.dtype, w.numpy().tobytes()) for w in weights)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_each_layer_s_shape_and_weights_are_keras_s(keras, suffix, tmp_path):
    """No layer reads these outputs, so the file does not hold their shapes."""
    layers, inputs, outputs = keras.layers, [], []
    made = [(shape, getattr(layers, kind)(*args, **kw)) for shape, kind, args, kw in LAYERS]
    made += [
        (SEQUENCE, layers.Bidirectional(layers.GRU(2, return_state=True))),
        (SEQUENCE, layers.Bidirectional(layers.SimpleRNN(2), merge_mode=None)),
        (SEQUENCE, layers.RNN(layers.LSTMCell(2))),
        (IMAGE, layers.TimeDistributed(layers.Conv1D(2, 3))),
    ]
    for shape, layer in made:
        inputs.append(keras.Input(shape))
        outputs += keras.tree.flatten(layer(inputs[-1]))
    inputs += [x := keras.Input(SEQUENCE), y := keras.Input((1, 6))]
    outputs += [layers.Add()([y, x]), layers.Concatenate(1)([x, y])]
    outputs += [layers.MultiHeadAttention(2, 3, output_shape=5)(x, y)]
    model = randomised(keras.Model(inputs, outputs))
    program = saved(model, tmp_path / f"model{suffix}")
    for var, tensor in zip(program.fetches, outputs, strict=True):
        assert (var.shape, var.dtype) == (("batch", *tensor.shape[1:]), tensor.dtype), var
        assert op_kind(var.producer) != "other"
    check_weights(program, model)


def nested_model(keras):
    layers, shared = keras.layers, keras.layers.Dense(4, name="shared")
    tower = keras.Sequential(
        [layers.Dense(6, name="up"), layers.Dense(4, name="down")], name="tower"
    )
    start = keras.Input((4,))
    fork = keras.Model(start, [shared(start), layers.Dense(2, name="side")(start)], name="fork")
    a, b = keras.Input((4,), name="a"), keras.Input((4,), name="b")
    x = layers.Concatenate(name="join")([tower(shared(a)), fork(a)[0], fork(b)[1]])
    x = layers.Lambda(lambda t: t * 2, name="double")(keras.ops.relu(x + 1)[:, 1:])
    ends = {"head": layers.Dense(1, name="head")(x), "raw": tower(b), "side": fork(x[:, :4])[1]}
    return randomised(keras.Model({"b": b, "a": a}, ends))


@pytest.mark.parametrize("form", ["archive", "folder", "zipped again"])
def test_nested_models_shared_layers_and_functions(keras, form, tmp_path):
    model = nested_model(keras)
    program = saved(model, tmp_path / "model.keras")
    if form != "archive":
        program = saved(model, tmp_path / "folder", zipped=False)
    if form == "zipped again":
        with zipfile.ZipFile(tmp_path / "again.keras", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in (tmp_path / "folder").iterdir():
                archive.write(path, f"folder/{path.name}")
        program = nbviz.load(tmp_path / "again.keras")
    check_weights(program, model)
    assert [var.name for var in program.feeds] == [tensor.name for tensor in model.inputs]
    ends = [(".".join(var.producer.scope), var.shape[1:]) for var in program.fetches]
    assert ends == [("head", (1,)), ("tower.down", (4,)), ("fork.side", (2,))]
    assert program.fetches[1].producer.input_vars[0].producer.input_vars[0].name == "b"
    assert program.fetches[2].producer.input_vars[0].producer.type == "GetItem"
    by_name = {op.name: op for op in program.ops}
    assert [var.producer.input_vars[0].name for var in by_name["join"].input_vars[1:]] == ["a", "b"]
    assert by_name["double"].attrs["function"].startswith("Python bytecode, CRC")
    assert by_name["double"].input_vars[0].producer.attrs == {"other": [":", "1:"]}


def test_a_lambda_s_code_is_never_run(keras, tmp_path):
    mark = tmp_path / "mark"
    function = eval(f"lambda x: (open({str(mark)!r}, 'w').close(), x)[1]")
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(function)]).save(tmp_path / "m.keras")
    mark.unlink()
    assert "Lambda" in nbviz.load(tmp_path / "m.keras").to_string(False)
    assert not mark.exists()


def test_flops_are_counted_for_a_fixed_batch(keras, tmp_path):
    layers = keras.layers
    x = image = keras.Input((8, 8, 3), batch_size=2)
    for layer in [
        layers.SeparableConv2D(4, 3),
        layers.Conv2DTranspose(2, 3, strides=2),
        layers.Reshape((13, 26)),
        layers.Bidirectional(layers.GRU(3, return_sequences=True)),
        layers.EinsumDense("abc,cd->abd", (None, 5), bias_axes="d"),
    ]:
        x = layer(x)
    x = layers.MultiHeadAttention(2, 3, value_dim=4)(x, layers.Cropping1D((6, 0))(x))
    program = saved(keras.Model(image, layers.Dense(9)(x)), tmp_path / "model.keras")
    projections = 13 * 5 * 6 + 7 * 5 * 6 + 7 * 5 * 8 + 13 * 8 * 5
    multiply_adds = [36 * (27 + 12), 36 * 72, 0, 13 * 2 * 9 * (26 + 3), 13 * 30, 0]
    multiply_adds += [projections + 13 * 7 * (6 + 8), 13 * 45]
    assert [op_cost(op).flops for op in program.ops] == [2 * 2 * n for n in multiply_adds]


def test_quantised_and_bfloat16_weights_and_no_optimizer(keras, tmp_path):
    dense = [keras.layers.Dense(4), keras.layers.Dense(3, dtype="bfloat16")]
    model = randomised(keras.Sequential([keras.Input((5,)), *dense]))
    model.compile("adam", "mse", metrics=["mae"])
    model.optimizer.build(model.trainable_weights)
    check_weights(saved(model, tmp_path / "model.keras"), model)
    dense[0].quantize("int8")
    program = saved(model, tmp_path / "int8.keras")
    assert [(var.dtype, var.size) for var in program.parameters[:2]] == [
        ("int8", 20),
        ("float32", 4),
    ]
    assert program.ops[0].inputs["kernel_scale"][0].role == "buffer"


def test_a_subclass_is_the_tree_of_its_weights(keras, tmp_path):
    class Net(keras.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.stem, self.bn = (
                keras.layers.Dense(3, name="stem"),
                keras.layers.BatchNormalization(name="x"),
            )

        def call(self, x):
            return self.bn(self.stem(x))

    (model := Net())(np.ones((1, 2)))
    model.save_weights(tmp_path / "net.weights.h5")
    for program in (saved(model, tmp_path / "net.keras"), nbviz.load(tmp_path / "net.weights.h5")):
        names = {"stem.kernel", "stem.bias", "bn.gamma", "bn.beta"}
        assert {var.name for var in program.parameters} == names
        np.testing.assert_array_equal(program.var("stem.kernel").read(), model.stem.kernel)
        assert "tree" in program.notes[0]


def test_without_values_only_the_structure_stays(keras, tmp_path):
    pages = []
    for mean in (0.25, 0.75):
        stack = [keras.layers.Normalization(mean=mean, variance=mean), keras.layers.Rescaling(mean)]
        stack += [keras.layers.Dense(2, "gelu")]
        for at, layer in enumerate(stack):
            layer.name = f"layer{at}"
        keras.Sequential([keras.Input((3,), name="x"), *stack]).save(tmp_path / "model.keras")
        pages.append(
            nbviz.report(tmp_path / "model.keras", tmp_path / "r.html", values=False).read_text()
        )
    assert pages[0] == pages[1]
