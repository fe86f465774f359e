import pytest

from nbviz.analysis import op_cost
from nbviz.ir import Op, Storage, Var


@pytest.mark.parametrize(
    ("dtype", "nbytes"),
    [
        ("float32", 60),
        ("bfloat16", 30),
        ("int16", 30),
        ("int4", 8),
        ("uint2", 4),
        ("float4_e2m1fn", 8),
        ("float8_e4m3fn", 15),
        ("string", None),
        (None, None),
    ],
)
def test_bytes_follow_the_width_of_an_element(dtype, nbytes):
    assert Var("x", (3, 5), dtype).nbytes == nbytes


def test_a_packed_value_has_its_logical_size_and_its_real_bytes():
    var = Var("x", (100, 100), "float32")
    var.storage = Storage("sparse COO", 2000, entries=100)
    assert (var.size, op_cost(Op("relu", outputs={"out": [var]})).activation_bytes) == (10**4, 2000)
