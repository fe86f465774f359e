"""The numbers, against those of plain hooks."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from torch import nn

import nbviz
from nbviz.watching.torch.arrays import reduced
from tests.watching.loops import loss_of, seeded, train, watched


def by_hand(model):
    """Every output of each module, by name."""
    seen = defaultdict(list)
    for name, module in model.named_modules():
        module.register_forward_hook(
            lambda _, __, out, name=name: seen[name].append(out.detach().double().clone())
        )
    return seen


def assert_outputs(history, seen, steps):
    for name, outputs in seen.items():
        pooled = torch.stack(outputs).reshape(steps, -1)
        expected = {
            "activation": pooled.abs().amax(1),
            "rms": pooled.square().mean(1).sqrt(),
            "zeros": (pooled == 0).double().mean(1),
        }
        for metric, values in expected.items():
            np.testing.assert_allclose(history.series(name, metric), values, 1e-5, 1e-7)


def test_series_equal_those_of_hand_written_hooks():
    model = seeded()
    optimizer, seen, expected = torch.optim.Adam(model.parameters()), by_hand(model), []
    with nbviz.watch(model, optimizer) as history:
        for _ in range(5):
            optimizer.zero_grad()
            loss_of(model).backward()
            before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
            optimizer.step()
            expected.append(
                {
                    name: [old.norm(), new.grad.norm(), (new.detach() - old).norm() / old.norm()]
                    for (name, old), new in zip(before.items(), model.parameters(), strict=True)
                }
            )
    assert history.steps == [0, 1, 2, 3, 4]
    assert_outputs(history, seen, 5)
    for name in expected[0]:
        for at, metric in enumerate(("weight", "gradient", "update")):
            values = np.nan_to_num([step[name][at] for step in expected], posinf=np.nan)
            np.testing.assert_allclose(history.series(name, metric), values, 1e-5)
    assert (history.first_bad, history.findings, history.skipped) == (None, [], 0)


def test_shared_modules_and_accumulated_batches_are_pooled_without_evaluations():
    act = nn.ReLU()
    model = seeded(lambda: nn.Sequential(nn.Linear(4, 8), act, nn.Linear(8, 8), act))
    optimizer, seen = torch.optim.SGD(model.parameters(), 0.01), by_hand(model)
    with nbviz.watch(model, optimizer) as history:
        for _ in range(3):
            for batch in range(4):
                loss_of(model).backward()
                history.record(batch=batch)
            optimizer.step()
            counts = {name: len(outputs) for name, outputs in seen.items()}
            with torch.no_grad():
                model(torch.full((16, 4), 1e6))
            model.eval()(torch.full((16, 4), torch.nan))  # With gradients on, and never used.
            history.record(accuracy=0.5)
            model.train()
            for name, count in counts.items():
                del seen[name][count:]
    assert_outputs(history, seen, 3)
    assert history.series("batch").tolist() == [1.5] * 3
    assert history.first_bad is None


def test_the_update_of_a_large_weight_is_estimated_also_when_few_columns_move():
    model = seeded(nn.Linear, 512, 512)
    optimizer, before = torch.optim.SGD(model.parameters(), 0.1), model.weight.detach().clone()
    x = torch.randn(8, 512) * (torch.arange(512) % 2)
    with nbviz.watch(model, optimizer) as history:
        model(x).square().mean().backward()
        optimizer.step()
    true = ((model.weight - before).norm() / before.norm()).item()
    assert history.series("weight", "update")[0] == pytest.approx(true, rel=0.1)


def test_own_numbers_join_their_step_wherever_they_are_recorded():
    model = seeded()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with nbviz.watch(model, optimizer) as history:
        for step in range(4):
            history.record(first=step)
            loss_of(model).backward()
            history.record(between=torch.tensor([step]))
            optimizer.step()
            history.record(after=np.float32(step), lr=0.001)
            if step == 2:
                history.record(rare=-7)
    for name in ("first", "between", "after"):
        assert history.series(name).tolist() == [0, 1, 2, 3]
    assert history.series("lr")[0] == 0.001
    np.testing.assert_array_equal(history.series("rare"), [np.nan, np.nan, -7, np.nan])


def test_every_keeps_one_step_in_so_many():
    some, all_ = watched(7, every=3), watched(7)
    assert some.steps == [0, 3, 6]
    for key in [("head", "rms"), ("head.weight", "update"), ("loss",)]:
        assert some.series(*key).tolist() == all_.series(*key)[::3].tolist()


def test_optimizers_are_found_and_those_that_step_in_turn_share_a_step():
    model = seeded()
    with nbviz.watch(model) as history:
        parts = [torch.optim.SGD(each.parameters(), 0.01) for each in (model.stem, model.head)]
        stranger = torch.optim.SGD([nn.Parameter(torch.ones(1))], 0.1)
        for _ in range(3):
            loss_of(model).backward()
            for optimizer in (stranger, *parts):
                optimizer.step()
    assert history.steps == [0, 1, 2]
    assert all(history.series(f"{name}.weight", "update").all() for name in ("stem", "head"))
    assert not history.series("norm.weight", "update").any()


def test_without_an_optimizer_record_ends_each_step():
    model = seeded()
    with nbviz.watch(model) as history:
        for _ in range(3):
            model.zero_grad()
            (loss := loss_of(model)).backward()
            history.record(loss=loss)
            for weight in model.parameters():
                weight.data -= 0.01 * weight.grad
    assert history.steps == [0, 1, 2]
    weight, gradient, update = (
        history.series("head.weight", metric) for metric in ("weight", "gradient", "update")
    )
    np.testing.assert_allclose(update, 0.01 * gradient / weight, 1e-3)


def test_modules_that_the_loop_calls_itself_are_recorded():
    model = seeded(lambda: nn.ModuleDict({"a": nn.Linear(4, 4), "b": nn.Linear(4, 1)}))
    optimizer, seen = torch.optim.SGD(model.parameters(), 0.01), by_hand(model)
    with nbviz.watch(model, optimizer) as history:
        train(lambda x: model["b"](model["a"](x)), optimizer, 2)
    assert_outputs(history, seen, 2)


class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.ids, self.empty, self.wave, self.none = (nn.Identity() for _ in range(4))
        self.table, self.lazy = nn.Embedding(5, 4, sparse=True), nn.LazyLinear(3)
        self.lstm = nn.LSTM(3, 2)

    def forward(self, x):
        self.empty(x[:0]), self.wave(torch.tensor([3 + 4j])), self.none(None)
        rows = self.table(self.ids(torch.arange(16) % 5))
        return self.lstm(self.lazy(rows + x))[0]


def test_outputs_and_weights_of_any_kind():
    history = watched(2, seeded(Odd))
    assert history.series("ids", "activation").tolist() == [4, 4]
    assert history.series("wave", "rms").tolist() == [5, 5]
    for key in [("table.weight", "gradient"), ("lazy.weight", "update"), ("lstm", "rms")]:
        assert (history.series(*key) > 0).all()


def test_the_table_has_a_step():
    history = watched(3)
    rows = {row["name"]: row for row in history.table(1).rows}
    assert rows["head"]["rms"] == history.series("head", "rms")[1]
    assert rows["head.weight"]["gradient"] == history.series("head.weight", "gradient")[1]
    assert "step 2" in repr(history.table())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: nbviz.watch("model"), "takes a PyTorch module"),
        (lambda _: nbviz.watch(seeded(), "adam"), "needs a PyTorch optimizer"),
        (lambda _: nbviz.watch(seeded(), every=0), "every must be"),
        (lambda history: history.series("haed", "rms"), "did you mean 'head'"),
        (lambda history: history.series("head", "gradient"), "has the metrics activation, rms"),
        (lambda history: history.table(5), "step 5 was not recorded"),
        (lambda history: history.record(loss=torch.ones(2)), r"loss is a tensor of shape \(2,\)"),
        (lambda history: history.record(note="1"), "note is str"),
        (lambda history: (history.close(), history.record(loss=1)), "is closed"),
    ],
)
def test_bad_input_is_named(call, cause):
    model = seeded()
    with nbviz.watch(model) as history:
        train(model, torch.optim.SGD(model.parameters(), 0.01), 1)
        with pytest.raises(nbviz.NbvizError, match=cause):
            call(history)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("planted", [-0.0, 1e18, -torch.inf, torch.nan])
def test_large_outputs_in_any_layout(threads, dtype, planted, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    x = seeded(torch.randn, 2, 8, 90, 101).relu().to(dtype)
    x[1, 7, 80, 0] = planted
    for view in (
        x,
        x.to(memory_format=torch.channels_last),
        x[..., ::2],
        x[1:].expand(2, -1, -1, -1),
    ):
        wide = view.double()
        expected = [wide.min(), wide.max(), wide.norm(), wide.count_nonzero()]
        np.testing.assert_allclose(list(map(float, reduced(view))), expected, 1e-5)
