import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from torch._tensor_str import printoptions
from torch.autograd import forward_ad

from nbviz.render.tensor import tensor
from nbviz.tensors import summarize

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf")

NAMES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("bool", "float16", "bfloat16", "float32", "float64", "complex32", "complex64", "complex128"),
    *(name for name in dir(torch) if name.startswith("float8")),
]
DTYPES = [getattr(torch, name) for name in NAMES]
options = st.fixed_dictionaries(
    {},
    optional={
        "precision": st.integers(0, 12),
        "threshold": st.integers(0, 60),
        "edgeitems": st.integers(0, 4),
        "linewidth": st.integers(1, 140),
        "sci_mode": st.booleans(),
        "profile": st.sampled_from(["short", "full"]),
    },
)


with printoptions(sci_mode=False, precision=0):
    PADS_FOR_CHOSEN_NOTATION = repr(torch.tensor(1e-7)) == "tensor(0)"


@st.composite
def tensors(draw):
    shape = draw(
        hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
        | hnp.array_shapes(min_dims=1, max_dims=2, max_side=12)
        | st.sampled_from([(40,), (1001,), (7, 150), (11, 2, 50)])
    )
    dtype = draw(st.sampled_from(DTYPES))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    parts = random.normal(size=(2, *shape)) * 10.0 ** draw(st.integers(-6, 10))
    parts *= 10.0 ** (random.normal(size=parts.shape) * draw(st.sampled_from([0, 0, 1, 20])))
    if draw(st.booleans()):
        parts = parts.round()
    for special in draw(st.lists(st.sampled_from([0.0, -0.0, np.nan, np.inf, -np.inf]))):
        parts[random.random(parts.shape) < 0.2] = special
    real, imag = torch.from_numpy(parts)
    x = (torch.complex(real, imag) if dtype.is_complex else real).to(dtype)
    if dtype.is_complex and draw(st.booleans()):
        x = x.conj()
    if dtype.is_floating_point or dtype.is_complex:
        state = draw(st.sampled_from(["plain", "leaf", "result", "parameter"]))
        x.requires_grad_(state != "plain")
        x = {"result": x.clone(), "parameter": torch.nn.Parameter(x.detach())}.get(state, x)
    return x


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.slow
@settings(max_examples=1200)
@given(tensors(), options, st.sampled_from([torch.float32] * 3 + [torch.float64, torch.float16]))
def test_repr_equals_torch(x, chosen, default):
    # Older releases pad to the width of the notation that they would have chosen.
    assume("sci_mode" not in chosen or PADS_FOR_CHOSEN_NOTATION)
    with printoptions(**chosen), default_dtype(default):
        assert repr(tensor(x)) == repr(x)


@settings(max_examples=200)
@given(tensors())
def test_a_summary_gives_the_same_text(x):
    assert summarize(x).text() == repr(x)


class Tagged(torch.Tensor):
    pass


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2


def invalid_view():
    base = torch.ones(3, requires_grad=True).clone()
    with torch.no_grad():
        view = base[:2]
        view.mul_(2)
    return view


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, 3).as_subclass(Tagged),
        lambda: torch.nn.Parameter(torch.ones(2, 3).as_subclass(Tagged)),
        lambda: torch.empty(2, 3, device="meta", dtype=torch.int64),
        lambda: torch.nn.Parameter(torch.empty(0, device="meta")),
        lambda: torch.tensor([1 + 2j, -3j]).conj().imag,
        lambda: Double.apply(torch.ones(2, requires_grad=True)),
        lambda: torch.ones(2, requires_grad=True).clone()[0].mul_(2),
        lambda: torch._efficientzerotensor(3),
        lambda: torch.ones(()).expand(200_000, 200_000),
        lambda: torch.eye(3).to_sparse(),
        invalid_view,
    ],
)
def test_unusual_tensors(make):
    x = make()
    assert repr(tensor(x)) == repr(x)


def test_forward_mode_tangent():
    with forward_ad.dual_level():
        x = forward_ad.make_dual(torch.ones(2), torch.arange(2.0))
        assert repr(tensor(x)) == repr(x)


def test_a_long_text_is_shortened_by_fewer_edge_items():
    x = torch.arange(1000.0).reshape(10, 10, 10)
    with printoptions(threshold=0, edgeitems=2):
        expected = repr(x)
    assert summarize(x).text(limit=len(expected)) == expected


def test_text_and_card_need_no_framework():
    code = """
import sys, numpy as np
from nbviz.render.tensor import tensor
view = tensor(np.arange(2000, dtype="int32"))
view._repr_html_()
print(view, {"torch", "paddle", "jax"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999], dtype=int32) set()\n"
