"""Watching on a GPU. It needs only torch, numpy and pytest."""

import statistics
import time
import warnings

import numpy as np
import pytest
import torch
from torch import nn

import nbviz
from tests.watching.loops import Net, assert_undisturbed, diverge, loss_of, seeded, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def on_gpu(*args, **kwargs):
    return seeded(Net, *args, **kwargs).cuda()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_series_equal_those_of_hand_written_hooks(dtype):
    model, outputs, weights = on_gpu(32).to(dtype), [], []
    model.blocks[1].act.register_forward_hook(lambda _, __, out: outputs.append(out.double()))
    optimizer, weight = torch.optim.SGD(model.parameters(), 0.1), model.head.weight
    with nbviz.watch(model, optimizer) as history:
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.randn(4096, 4, device="cuda", dtype=dtype)).float().tanh().mean().backward()
            old = weight.detach().double()
            optimizer.step()
            norms = (old.norm(), weight.grad.double().norm(), (weight - old).norm() / old.norm())
            weights.append([each.item() for each in norms])
    found = [history.series("head.weight", metric) for metric in ("weight", "gradient", "update")]
    np.testing.assert_allclose(found, np.transpose(weights), 1e-4)
    out = torch.stack(outputs).detach().flatten(1).cpu()
    expected = [out.abs().amax(1), out.square().mean(1).sqrt(), (out == 0).double().mean(1)]
    found = [history.series("blocks.1.act", metric) for metric in ("activation", "rms", "zeros")]
    np.testing.assert_allclose(found, torch.stack(expected), 1e-4)


def test_a_step_waits_for_the_device_once(tmp_path):
    model = on_gpu()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    with nbviz.watch(model, optimizer, path=tmp_path / "run.nbviz") as history:
        train(model, optimizer, 2, history, "cuda")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                losses = train(model, optimizer, 5, history, "cuda")
            finally:
                torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(each.message) for each in caught) == 5
    loaded = nbviz.History.load(tmp_path / "run.nbviz")
    assert loaded.series("loss")[2:].tolist() == [loss.item() for loss in losses]
    assert (loaded.series("head.weight", "update") > 0).all()


@pytest.mark.parametrize("fused", [False, True])
def test_a_float16_run_is_undisturbed_and_its_bad_step_is_replayed(fused):
    steps = []

    def loop(model, optimizer):
        steps.append(diverge(model, optimizer, device="cuda"))
        return [loss_of(model, "cuda")]

    def adam(weights, rate):
        return torch.optim.Adam(weights, rate, fused=fused)

    history = assert_undisturbed(loop, lambda: on_gpu(16, 4), adam)
    bad = history.first_bad
    assert (bad.step, bad.phase, bad.is_reproduced) == (steps[0], "forward", True)
    assert history.skipped > 0


def test_the_replay_draws_what_the_device_drew():
    class Unlucky(nn.Linear):
        def forward(self, x):
            return super().forward(x) + (torch.rand((), device=x.device) - 0.05).log()

    history = assert_undisturbed(
        lambda model, optimizer: train(model, optimizer, 200, device="cuda"),
        lambda: seeded(Unlucky, 4, 1).cuda(),
    )
    assert history.first_bad.program.nan_origin().type == "log"


@pytest.mark.slow
def test_compiled_code_is_undisturbed():
    pytest.importorskip("triton")

    def loop(model, optimizer):
        torch.compiler.reset()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            return train(torch.compile(model), optimizer, 3, device="cuda")

    assert (assert_undisturbed(loop, on_gpu).series("blocks.0.fc1", "rms") > 0).all()


@pytest.mark.slow
def test_a_transformer_needs_little_more_memory():
    """It also prints the cost in time, which `pytest -s` shows."""
    layer = nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, norm_first=True)
    model = nn.TransformerEncoder(layer, 12, enable_nested_tensor=False).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    x = torch.randn(32, 512, 1024, device="cuda")

    def measure():
        times = []
        torch.cuda.reset_peak_memory_stats()
        for _ in range(12):
            start = time.perf_counter()
            optimizer.zero_grad()
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times), torch.cuda.max_memory_allocated()

    seconds, peak = measure()
    with nbviz.watch(model, optimizer):
        watched_seconds, watched_peak = measure()
    print(f"{seconds:.4f} s a step, {watched_seconds / seconds:.3f}x watched")
    print(f"{watched_peak / peak:.3f}x memory")
    assert watched_peak < 1.1 * peak
