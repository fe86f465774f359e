"""Wherever a model keeps its state, what comes after a trace is what comes without one."""

import ctypes
import functools
import importlib
import itertools
import subprocess
import sys
import threading
import time
import typing
import warnings
from collections import UserDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import nbviz
from nbviz.formats.live.state import snapshot as snapshots
from nbviz.formats.torch import snapshot as torch_snapshots

STEPS = 0
REGISTRY = {}


@pytest.fixture
def nothing_copied_ahead(monkeypatch):
    """As for tensors too large to copy before the call."""
    monkeypatch.setattr(torch_snapshots, "COPIED_AHEAD", 0)


def test_weights_that_a_helper_swaps_for_a_while(trace):
    net = nn.Sequential(nn.Linear(3, 2), nn.Dropout())
    weight = net[0].weight

    def predict(weights, x):
        y = torch.func.functional_call(net.eval(), weights, (x,))
        net.train()
        return y

    zeros = {name: torch.zeros_like(value) for name, value in net.named_parameters()}
    program = trace(lambda weights, x: predict(weights, x), (zeros, torch.ones(3)))
    assert program.fetches[0].summary.max == 0
    assert net[0].weight is weight and net.training


def count_step():
    global STEPS
    STEPS += 1
    REGISTRY["norm"].eval()
    return STEPS


def test_globals_classes_defaults_and_closures(trace):
    class Net(nn.Module):
        calls = 0

        def forward(self, x, seen=[]):  # noqa: B006
            nonlocal closed
            closed += 1
            Net.calls += 1
            seen.append(x)
            return x * count_step() * closed * Net.calls * len(seen)

    closed, REGISTRY["norm"] = 0, nn.BatchNorm1d(1)
    assert trace(Net(), torch.ones(1)).fetches[0].summary.max == 1
    assert (STEPS, closed, Net.calls, Net.forward.__defaults__) == (0, 0, 0, ([],))
    assert REGISTRY["norm"].training


@pytest.mark.parametrize("folder", ["project", "site-packages"])
def test_state_in_another_module(trace, tmp_path, monkeypatch, folder):
    name = f"counting_{len(folder)}"
    (tmp_path / folder).mkdir()
    (tmp_path / folder / f"{name}.py").write_text(
        "import torch\ncount, total = 0, torch.zeros(1)\n"
        "def add(x):\n    global count\n    count += 1\n    return total.add_(x) / count\n"
    )
    monkeypatch.syspath_prepend(tmp_path / folder)
    module = importlib.import_module(name)
    trace(module.add, torch.ones(1))
    assert (module.count, module.total.item()) == (0, 0)
    trace(lambda x: module.add(x), torch.ones(1))
    # A library's own globals are left to it, all of them.
    assert module.count == module.total.item() == (folder == "site-packages")


def test_objects_of_every_build(trace):
    class Slotted:
        __slots__ = ("count", "unset")

    class Net(nn.Linear):
        def forward(self, x):
            self.slotted.count += 1
            self.slotted.unset = self.local.value = self.weight.note = 1
            self.nested["a"][0]["b"].append(self.memo(1) + self.bounded(1) + next(self.batches))
            self.bytes[0] = self.array[0] = 9
            nn.utils.parametrize.register_parametrization(self, "bias", nn.Tanh())
            self.weight.register_hook(print)
            return self.double().weight.sum()

    model = Net(1, 1)
    model.slotted, model.local, model.batches = Slotted(), threading.local(), iter([1, 2])
    model.slotted.count, model.nested = 0, UserDict(a=({"b": []},))
    model.memo = functools.cache(lambda size: torch.rand(size))
    model.bounded = functools.lru_cache(lambda size: torch.rand(size))
    model.bytes, model.array = bytearray(1), np.zeros(4)[::2]
    model.weight.grad = grad = torch.ones(1, 1)
    trace(model, torch.ones(1))
    assert type(model) is Net and not model.weight._backward_hooks
    assert (model.weight.dtype, grad.dtype) == (torch.float32,) * 2 and model.weight.grad is grad
    assert (model.slotted.count, hasattr(model.slotted, "unset")) == (0, False)
    assert vars(model.local) == vars(model.weight) == {}
    assert (model.nested["a"], next(model.batches)) == (({"b": []},), 1)
    assert model.memo.cache_info().currsize == model.bounded.cache_info().currsize == 0
    assert model.bytes[0] == model.array[0] == 0


def test_what_the_call_only_adds_to_a_log_stays(trace):
    shapes, outputs, by_name, history = [], {"old": 0}, defaultdict(list), []

    last = [0]

    def hook(module, inputs, output):
        shapes.append(output.shape)
        outputs[f"layer {len(inputs)}"] = outputs["old"] = output
        by_name[type(module).__name__].append(output)
        history.append(output)
        last[0] = output
        return sum(history)

    model = nn.ReLU()
    model.register_forward_hook(hook)
    trace(model, torch.ones(2))
    assert (shapes, list(by_name), history) == ([(2,)], ["ReLU"], [])
    assert (list(outputs), outputs["old"], last) == (["old", "layer 1"], 0, [0])


def test_a_data_loader_that_the_call_draws_from_goes_on_as_a_whole(trace):
    batches = iter(torch.utils.data.DataLoader(torch.arange(4.0)))
    trace(lambda x: x + next(batches), torch.ones(1))
    assert ([batch.item() for batch in batches], batches._num_yielded) == ([1, 2, 3], 4)


@pytest.mark.parametrize("room", [2**30, 0])
def test_a_numpy_input_that_torch_writes_to(trace, monkeypatch, room):
    monkeypatch.setattr(snapshots, "MOST_ARRAY_BYTES", room)
    image = np.full((2, 4), 255, np.float32)
    program = trace(lambda a: torch.as_tensor(a).div_(255), (image,))
    assert (program.fetches[0].summary.max, image.min()) == (1, 255)
    assert bool(program.notes) == (room == 0)


@pytest.mark.parametrize("kind", ["fused", "foreach"])
def test_an_optimizer_with_its_scheduler(trace, nothing_copied_ahead, kind):
    def train(traces):
        torch.manual_seed(0)
        model = nn.Linear(4, 2)
        optimizer = torch.optim.AdamW(model.parameters(), **{kind: True})
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)

        def step(x):
            model(x).square().sum().backward()
            optimizer.step()
            scheduler.step()

        for _ in range(3):
            if traces:
                trace(step, torch.ones(4))
            step(torch.randn(4))
        return model.weight.tolist(), model.weight.grad.tolist(), scheduler.get_last_lr()

    assert train(True) == train(False)


def test_kernels_that_torch_cannot_see(trace):
    class Raw(torch.optim.SGD):
        def step(self):
            ctypes.memset(model.weight.data_ptr(), 0, 8)

    def step(x):
        optimizer.step()
        ctypes.memset(model.running_var.data_ptr(), 0, 8)
        return model.weight + model.running_var

    model = nn.BatchNorm1d(2)
    optimizer = Raw(model.parameters())
    assert trace(step, torch.ones(1)).fetches[0].summary.max == 0
    assert model.weight.tolist() == model.running_var.tolist() == [1, 1]


def test_writes_in_a_backward_pass(trace, nothing_copied_ahead):
    model, seen = nn.Linear(2, 1), torch.zeros(1)
    model.bias.register_hook(lambda gradient: seen.add_(gradient))
    trace(model, torch.ones(2), backward=True)
    trace(lambda x: model(x).backward(), torch.ones(2))
    assert (seen.item(), model.bias.grad) == (0, None)


def test_a_weight_that_the_call_frees(trace):
    model = nn.Linear(2, 2)
    weight = model.weight.tolist()
    trace(lambda x: (model(x), model.weight.untyped_storage().resize_(0))[0], torch.ones(2))
    assert model.weight.tolist() == weight


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_attributes_of_a_scripted_module(trace, tmp_path):
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(1))
            self.count, self.seen = 0, [0]

        def forward(self, x):
            self.count += 1
            self.seen.append(1)
            self.total = self.total + x
            return self.total * self.count * len(self.seen)

    scripted = torch.jit.script(nn.Sequential(Counter()))
    scripted.save(tmp_path / "model.pt")
    for model in scripted, torch.jit.load(tmp_path / "model.pt"):
        assert trace(model, torch.ones(1)).fetches[0].summary.max == 2
        assert model(torch.ones(1)).item() == 2


def test_a_hidden_state_keeps_its_history(trace):
    class Net(nn.Linear):
        def forward(self, x):
            self.hidden *= super().forward(x)
            self.view += self.hidden
            self.hidden.sum().backward()

    model = Net(1, 1)
    model.hidden, model.view = model.bias.square() * 3, torch.zeros(2)[:1]
    trace(model, torch.ones(1))
    model.hidden.backward()
    assert (model.bias.grad, model.weight.grad) == (6 * model.bias, None)
    assert not model.view.requires_grad and model.view.item() == 0


@pytest.mark.parametrize("backward", [False, True])
def test_inputs_are_what_the_caller_gave(trace, backward):
    def function(whole, part, flagged):
        whole.mul_(flagged.scale)
        return (part + flagged.grad).sum()

    whole, flagged = torch.ones(3), torch.ones(2, requires_grad=True)
    flagged.scale, flagged.grad = 5, torch.full((2,), 2.0)
    program = trace(function, (whole, whole[1:], flagged), backward=backward)
    assert (program.fetches[0].summary.max, whole.max()) == (14, 1)
    flags = [(var.summary.info.requires_grad, var.summary.info.grad_fn) for var in program.feeds]
    assert flags == [(False, None), (False, None), (True, None)]


def test_an_input_object_that_can_be_called(trace):
    class Data:
        def __call__(self, key):
            return getattr(self, key)

    def function(data):
        data.x = data("x") * 3
        return data

    data = Data()
    data.x = x = torch.ones(2)
    program = trace(function, (data,), loss=lambda out: out.x.sum())
    assert [var.name for var in program.feeds + program.fetches] == ["data.x", "out.x", "loss"]
    assert data.x is x and program.feeds[0].grad_summary.max == 3


def test_settings_and_the_casts_of_an_outer_autocast(trace):
    def function(x):
        torch.set_default_dtype(torch.float64)
        torch.set_grad_enabled(False)
        return model(x)

    model, x = nn.Linear(2, 2), torch.ones(2)
    with torch.autocast("cpu"):
        trace(function, x)
        model(x).sum().backward()
    assert torch.get_default_dtype() == torch.float32 and model.weight.grad is not None


def test_a_forward_pass_in_other_threads_is_undone_and_noted(trace):
    def returned(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(model, x).result() + 1

    def written(x):
        out = torch.zeros_like(x)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: out.copy_(model(x))).result()
        return out + 1

    model, x = nn.BatchNorm1d(2), torch.randn(4, 2)
    assert trace(model, x).notes == []
    for function in returned, written:
        program = trace(function, x)
        assert "another thread" in program.notes[0]
        assert program.ops[-1].input_vars[0].summary.std == pytest.approx(1, abs=0.01)
        assert model.num_batches_tracked == 0 and not model.running_mean.any()


def test_two_threads_trace_one_model():
    class Slow(nn.BatchNorm1d):
        def forward(self, x):
            y = super().forward(x)
            time.sleep(0.05)
            return y

    model = Slow(4)
    with ThreadPoolExecutor(2) as pool:
        programs = list(pool.map(functools.partial(nbviz.trace, model), torch.randn(2, 8, 4)))
    assert [len(program.ops) for program in programs] == [1, 1]
    assert model.num_batches_tracked == 0


@pytest.mark.slow
def test_code_that_is_first_compiled_in_a_trace_still_compiles():
    code = """
import torch, nbviz
from torch.nn.attention.flex_attention import flex_attention
compiled = []
def double(x):
    return x * 2
def function(q):
    fast = torch.compile(double, backend=lambda graph, _: compiled.append(1) or graph)
    return fast(flex_attention(q, q, q))
q = torch.randn(1, 2, 8, 16)
for _ in range(2):
    traced = nbviz.trace(function, q).fetches[0].summary.max
print(len(compiled), abs(traced - function(q).max().item()) < 1e-5, len(compiled))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "0 True 1\n", done.stderr


def test_a_tensor_is_copied_once_however_often_it_is_open_to_writes(trace, nothing_copied_ahead):
    def function(x):
        for start in range(50):
            x[start:].numpy()[0] = 2
        return x

    x = torch.ones(2**16)
    with warnings.catch_warnings(action="ignore"), torch.profiler.profile(profile_memory=True) as p:
        trace(function, x, values=False)
    allocated = sum(max(event.self_cpu_memory_usage, 0) for event in p.events())
    assert x.max() == 1 and x.nbytes <= allocated <= 2.1 * x.nbytes


def test_counters_that_cannot_be_turned_back(trace):
    steps, left, kind = itertools.count(1, 2), iter(range(3)), typing.TypeVar("kind")
    program = trace(lambda x: kind and x * next(steps) + next(left), torch.ones(1))
    assert (program.fetches[0].summary.max, next(steps), next(left)) == (1, 1, 0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_may_optimise_its_graph_during_a_trace(trace):
    layers = nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 4)
    model, x = nn.Sequential(*layers), torch.randn(5, 4)
    model = torch.jit.trace(model, x, check_trace=False)
    for _ in range(3):
        assert trace(model, x).fetches[0].summary.max == pytest.approx(model(x).max().item())


def test_what_an_import_registers_stays(trace, tmp_path, monkeypatch):
    (tmp_path / "activations.py").write_text("TABLE = {}")
    (tmp_path / "plugin.py").write_text(
        "import activations\nactivations.TABLE['twice'] = lambda x: 2 * x"
    )
    monkeypatch.syspath_prepend(tmp_path)
    table = importlib.import_module("activations").TABLE

    def function(x):
        importlib.import_module("plugin")
        return table["twice"](x)

    assert trace(function, torch.ones(1)).fetches[0].summary.max == function(torch.ones(1)) == 2


def test_a_namespace_is_put_back_though_it_holds_a_file(trace, tmp_path):
    def step(x):
        run.steps += 1
        run.model(x).sum().backward()
        run.optimizer.step()

    model = nn.Linear(1, 1)
    with (tmp_path / "log").open("w") as log:
        optimizer = torch.optim.Adam(model.parameters())
        run = SimpleNamespace(model=model, optimizer=optimizer, steps=0, log=log)
        trace(step, torch.ones(1))
    assert (run.steps, dict(optimizer.state), model.bias.grad) == (0, {}, None)
