"""What Python tells the explorer."""

import gc
import itertools
import math
import re
import weakref
from base64 import b64decode

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import nbviz
from nbviz.protocol import respond
from nbviz.scene.cards import explorable
from nbviz.tensors.cards.explorer.explorable import EXACT_BYTES
from tests.display.viewing import read_frame


def offered(x, **options):
    """The card of a large tensor, as a kernel holds it."""
    cards = []
    nbviz.tensor(x, **options)._repr_html_(lambda card: cards.append(card) or {})
    return cards[0]


def ask(card, kind, index, *spans):
    return read_frame(respond(card, {"kind": kind, "index": index, "spans": spans}))


def embedded(x, **options):
    html = nbviz.tensor(x, **options)._repr_html_()
    return read_frame(b64decode(re.search('data-tensor="([^"]+)"', html)[1]))["reply"]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def largest(block):
    if np.isnan(block).any():
        return np.nan
    return block.min() if -block.min() > block.max() else block.max()


@pytest.mark.parametrize("form", ["plain", "transposed", "bfloat16", "file"])
@settings(max_examples=15)
@given(data=st.data())
def test_any_slice_has_the_arrays_own_or_largest_values(tmp_path_factory, form, data):
    x = noise(
        *data.draw(st.sampled_from([(300_001,), (700, 500), (3, 210, 1, 501), (9, 70, 70, 7)]))
    )
    x.flat[[7, 200_000]] = np.nan, -np.inf
    shown = x = {"transposed": x.T, "bfloat16": x.astype(ml_dtypes.bfloat16)}.get(form, x)
    if form == "file":
        np.save(shown := tmp_path_factory.getbasetemp() / "explored.npy", x)
    axes = data.draw(st.permutations(range(x.ndim)))[:2] if x.ndim > 1 else [-1, 0]
    index = [data.draw(st.integers(0, size - 1)) for size in x.shape]
    spans = []
    for axis in axes:
        size = 1 if axis < 0 else x.shape[axis]
        start = data.draw(st.integers(0, size - 1))
        stop = data.draw(st.integers(start + 1, size) | st.just(size))
        least = -(-(stop - start) // 30)
        spans.append([axis, start, stop, data.draw(st.integers(least, 2 * least - 1))])
    parts = [slice(at, at + 1) for at in index]
    for axis, start, stop, _ in spans[x.ndim == 1 :]:
        parts[axis] = slice(start, stop)
    wanted = x.astype(np.float32)[tuple(parts)]
    wanted = wanted[None] if x.ndim == 1 else np.moveaxis(wanted, axes, [0, 1])
    wanted = wanted.reshape(wanted.shape[:2])
    down, across = spans[0][3], spans[1][3]
    corners = itertools.product(range(0, len(wanted), down), range(0, wanted.shape[1], across))
    cells = [largest(wanted[row : row + down, at : at + across]) for row, at in corners]

    card = offered(shown)
    np.testing.assert_array_equal(
        ask(card, "slice", index, *spans)["reply"]["cells"]["values"], cells
    )
    found, finite = ask(card, "statistics", index, *spans)["reply"], wanted[np.isfinite(wanted)]
    assert (found["nan"], found["inf"]) == (np.isnan(wanted).sum(), np.isinf(wanted).sum())
    if finite.size:
        assert (found["min"], found["max"]) == (finite.min(), finite.max())
        assert found["mean"] == pytest.approx(finite.mean(dtype=float))


def test_masked_and_complex_slices():
    x = np.ma.masked_greater(noise(600, 500), 0)
    x[:2] = np.ma.masked
    cells = ask(offered(x), "slice", [0, 0], [0, 0, 4, 2], [1, 0, 500, 500])["reply"]["cells"]
    assert cells["blank"].tolist() == [1, 0] and cells["values"][1] == x[2:4].min()
    cells = ask(offered(x), "slice", [0, 0], [0, 9, 10, 1], [1, 0, 9, 1])["reply"]["cells"]
    assert cells["blank"].tolist() == x.mask[9, :9].tolist()
    z = noise(600, 500) + 1j * noise(500, 600).T
    cells = ask(offered(z), "slice", [0, 0], [1, 3, 5, 1], [0, 7, 9, 1])["reply"]["cells"]
    assert (cells["values"] + 1j * cells["imaginary"]).tolist() == z[7:9, 3:5].T.ravel().tolist()


@pytest.mark.parametrize(
    "spans",
    [
        ([0, 0, 601, 1], [1, 0, 1, 1]),
        ([0, 0, 1, 0], [1, 0, 1, 1]),
        ([0, 0, 1, 1], [0, 0, 1, 1]),
        ([2, 0, 1, 1], [1, 0, 1, 1]),
        ([0, -1, 1, 1], [1, 0, 1, 1]),
        ([0, 0, 1.5, 1], [1, 0, 1, 1]),
        ([0, 0, 1, 1],),
    ],
)
def test_a_slice_that_the_tensor_lacks_is_refused(spans):
    assert "has no slice" in ask(offered(noise(600, 500)), "slice", [0, 0], *spans)["error"]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.data[599, 499].copy_(x[599, 499].nextafter(torch.tensor(9.0))),
        lambda x: x.numpy()[599].sort(),
        lambda x: x.untyped_storage().resize_(0),
        lambda x: x.t_(),
    ],
)
def test_a_tensor_that_has_changed_gives_no_values(change):
    x = torch.randn(600, 500)
    card, corner = offered(x), ([0, 0], [0, 598, 600, 1], [1, 498, 500, 1])
    assert ask(card, "slice", *corner)["reply"]["cells"]["values"][-1] == x[-1, -1]
    change(x)
    for kind in ("slice", "statistics"):
        assert "has changed since this card was drawn" in ask(card, kind, *corner)["error"]


def test_a_card_holds_no_autograd_graph_and_can_let_go_of_its_tensor():
    saved = torch.randn(600, 500, requires_grad=True) * 2
    x, history = saved.sin(), weakref.ref(saved)
    card, corner = offered(x), ([0, 0], [0, 0, 1, 1], [1, 0, 1, 1])
    value = x[0, 0].item()
    del x, saved
    gc.collect()
    assert history() is None
    assert ask(card, "slice", *corner)["reply"]["cells"]["values"] == [value]

    x = noise(600, 500)
    card = offered(x)
    card.reading.let_go()
    assert "reply" in ask(card, "slice", *corner)
    del x
    assert "freed" in ask(card, "slice", *corner)["error"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint64", "bool"])
def test_a_card_holds_exact_values_up_to_its_budget(dtype):
    most = EXACT_BYTES // {"float16": 4}.get(dtype, np.dtype(dtype).itemsize)
    x = (abs(noise(most + 1)) * 9 // 3).astype(dtype)
    tensor = embedded(x[:most])
    assert "pooled" not in tensor
    np.testing.assert_array_equal(tensor["cells"]["values"], x[:most])
    assert math.prod(embedded(x)["pooled"]["steps"]) > 1


def test_the_script_of_a_card_is_small():
    (script,) = re.findall("<script>.*?</script>", nbviz.tensor(np.eye(3))._repr_html_())
    assert len(script.encode()) <= 12_000
    assert "<script" not in nbviz.tensor(1.5)._repr_html_()


def test_the_labels_of_a_long_axis_come_with_its_slices():
    card = offered(noise(4, 50_000), labels={0: list("abcd"), 1: range(7, 50_007)})
    assert card({"kind": "open"})["labels"] == [list("abcd"), []]
    labels = ask(card, "slice", [0, 0], [0, 0, 4, 1], [1, 100, 102, 1])["reply"]["labels"]
    assert labels == [[1, 100, ["107", "108"]]]


def test_labels_follow_indexing_and_stay_on_one_line():
    labels = {"token": ["a", "\n", " ", "\ud800"], -1: np.array([5, 6, 7])}
    view = nbviz.tensor(noise(2, 4, 3), names="batch token class", labels=labels)
    html = view[1, None, ::-1, 1:]._repr_html_()
    tensor = read_frame(b64decode(re.search('data-tensor="([^"]+)"', html)[1]))["reply"]
    assert tensor["labels"] == [None, ["\\ud800", "␣", "\\n", "a"], ["6", "7"]]
    assert tensor["names"] == ["", "token", "class"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({0: ["a"]}, "1 labels for axis 0, of size 2"),
        ({"key": ["a", "b"]}, "no axis 'key'"),
        ({0: "ab"}, "must be a list"),
        (["a", "b"], "must be a dict"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, message):
    with pytest.raises(nbviz.NbvizError, match=message):
        nbviz.tensor(np.eye(2), labels=labels)


@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize("is_asked_before", [True, False])
def test_a_graph_never_gives_a_weight_that_was_trained_since(is_traced, is_asked_before):
    model, x = torch.nn.Linear(500, 600), torch.ones(1, 500)
    program = nbviz.trace(model, x) if is_traced else nbviz.load(torch.fx.symbolic_trace(model))
    weight = program.var("weight")
    card, corner = explorable(weight, of_gradient=False), ([0, 0], [0, 9, 10, 1], [1, 0, 2, 1])
    if is_asked_before:
        values = ask(card, "slice", *corner)["reply"]["cells"]["values"]
        assert values.tolist() == model.weight[9, :2].tolist()
    model.weight.data[9, 1] *= 0.999
    assert "changed" in ask(card, "slice", *corner)["error"]


@pytest.mark.parametrize("framework", ["paddle", "jax.numpy"])
def test_other_frameworks_give_their_values(framework):
    x, module = noise(600, 500), pytest.importorskip(framework)
    if framework == "paddle":
        tensor = (module.to_tensor(x, stop_gradient=False) * 1).astype("bfloat16")
    else:
        tensor = module.asarray(x, "bfloat16")
    wanted = np.asarray(tensor.astype("float32").tolist())[598:, 7:9].T
    cells = ask(offered(tensor), "slice", [0, 0], [1, 7, 9, 1], [0, 598, 600, 1])["reply"]["cells"]
    assert cells["values"].tolist() == wanted.ravel().tolist()
