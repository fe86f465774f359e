"""Without running, nbviz knows the shapes that onnxruntime then gives."""

import numpy as np
import pytest

import nbviz

GRAPHS = {
    "through int32": "n = Cast<to=6>(s) t = Cast<to=7>(n) y = Reshape(x, t)",
    "int32 arithmetic": """n = Cast<to=6>(s) two = Constant<value=int32 {2}>() d = Mul(n, two)
        t = Cast<to=7>(d) y = ConstantOfShape(t)""",
    "through float": """n = Cast<to=1>(s) k = Constant<value_float=2.0>() d = Div(n, k)
        up = Ceil(d) t = Cast<to=7>(up) y = ConstantOfShape(t)""",
    "product": "t = ReduceProd(s) y = Reshape(x, t)",
    "size": "n = Size(like) a = Constant<value_ints=[0]>() t = Unsqueeze(n, a) y = Reshape(x, t)",
    "scan": """total, y = Scan<body=b (a, row) => (sum, out) {sum = Add(a, a) out = Neg(row)},
        num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1]>(like, x)""",
}


@pytest.mark.parametrize("nodes", GRAPHS.values(), ids=GRAPHS)
def test_inferred_as_run(model, nodes):
    proto = model(f"g (float[2,6] x, float[3,4] like) => (y) {{s = Shape(like) {nodes}}}")
    ran = nbviz.trace(proto, (np.ones((2, 6), "float32"), np.ones((3, 4), "float32")))
    assert nbviz.load(proto).var("y").shape == ran.var("y").shape


def test_a_vague_declaration_does_not_lose_a_shapes_values(model):
    text = """g (float[2,6] x, float[3,4] like) => (y) <int64[?] s> {
        s = Shape(like) y = Reshape(x, s)}"""
    assert nbviz.load(model(text)).var("y").shape == (3, 4)


def test_a_loop_stacks_its_scan_outputs(model):
    text = """g (int64 n, bool go, float[2,6] x) => (y) {
        y = Loop<body=b (int64 at, bool on) => (more, out) {
            more = Identity(on) out = Neg(x)}>(n, go)}"""
    assert nbviz.load(model(text)).var("y").shape == (None, 2, 6)


def test_long_names_of_sizes_do_not_hide_the_known_sizes(model, tmp_path):
    proto = model("g (float[a,3,48,b] x) => (y) {y = Relu(x)}")
    for at in (0, 3):
        proto.graph.input[0].type.tensor_type.shape.dim[at].dim_param = f"p2o.DynamicDimension.{at}"
    assert "?×3×48×?" in nbviz.export(proto, tmp_path / "m.svg").read_text()
