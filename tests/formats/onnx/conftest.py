import onnx
import pytest
from onnx import numpy_helper, parser


@pytest.fixture
def model():
    """Build a model from ONNX's text syntax, with arrays as initializers."""

    def build(text, opset=18, **arrays):
        imports = f'"": {opset}, "local": 1'
        proto = parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
        for name, array in arrays.items():
            proto.graph.initializer.append(numpy_helper.from_array(array, name))
        return proto

    return build


@pytest.fixture
def save(tmp_path):
    def save(proto, name="model.onnx", **options):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        onnx.save(proto, tmp_path / name, format="protobuf", **options)
        return tmp_path / name

    return save
