"""Training is bit for bit that of an unwatched run, in real loops."""

import copy
import gc
import io
import pickle
import threading
import warnings
import weakref
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import optimizer as optimizers

import nbviz
from nbviz.watching.torch import model as torch_model
from tests.watching.loops import Net, assert_undisturbed, loss_of, seeded, train


def full_loop(model, optimizer):
    losses = []
    for _ in range(3):
        optimizer.zero_grad()
        for _ in range(2):
            with torch.autocast("cpu", torch.bfloat16):
                losses.append(loss_of(model))
            losses[-1].backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        with torch.inference_mode():
            losses.append(loss_of(model.eval()))
        model.train()
    return losses


@pytest.mark.parametrize("reentrant", [None, False, True])
def test_accumulation_clipping_evaluation_autocast_and_checkpointing(reentrant):
    history = assert_undisturbed(full_loop, partial(seeded, Net, reentrant=reentrant))
    plain = assert_undisturbed(full_loop)
    assert history.steps == [0, 1, 2]
    key = ("blocks.0.fc2", "rms")
    assert history.series(*key).tolist() == plain.series(*key).tolist()


def test_evaluation_keeps_the_fast_path_of_attention():
    def make():
        layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        return nn.Sequential(nn.Unflatten(0, (2, 8)), layer, nn.Flatten(0, 1))

    def loop(model, optimizer):
        losses = train(model, optimizer, 2)
        with torch.no_grad(), torch.profiler.profile() as profile:
            losses.append(model.eval()(torch.randn(16, 4)))
        assert any("transformer_encoder_layer_fwd" in event.name for event in profile.events())
        return losses + train(model.train(), optimizer, 1)

    history = assert_undisturbed(loop, partial(seeded, make))
    assert np.isfinite(history.series("1.linear1", "rms")).tolist() == [True] * 3


def test_a_line_search_is_one_step():
    def loop(model, optimizer):
        def closure():
            optimizer.zero_grad()
            (loss := loss_of(model)).backward()
            return loss

        return [optimizer.step(closure), optimizer.step(closure=closure)]

    history = assert_undisturbed(loop, optimizer=partial(torch.optim.LBFGS, max_iter=3))
    assert history.steps == [0, 1]
    assert history.series("head.weight", "gradient").all()


def test_training_goes_on_alike_after_a_replay():
    def loop(model, optimizer):
        losses = train(model, optimizer, 2)
        losses.append(model(torch.full((16, 4), torch.nan)).sum())
        losses[-1].backward()
        optimizer.step()
        return losses + train(model, optimizer, 2)

    assert assert_undisturbed(loop).first_bad.step == 2


def test_a_trace_during_training_is_no_call_and_holds_no_op_of_ours():
    model, x = seeded(), torch.ones(16, 4)
    alone = [op.type for op in nbviz.trace(model, x).ops]
    with nbviz.watch(model) as history:
        assert [op.type for op in nbviz.trace(model, x * 1e6, loss=torch.sum).ops][:-1] == alone
        train(model, torch.optim.SGD(model.parameters(), 0.01), 1)
    assert history.series("stem", "activation")[0] < 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "backend"),
    [
        ("before", "aot_eager"),
        ("after", "aot_eager"),
        pytest.param("blocks", "aot_eager", marks=pytest.mark.thorough),
        pytest.param("after", "inductor", marks=pytest.mark.thorough),
    ],
)
def test_compiled_code_is_left_as_it_is(way, backend):
    compile_ = partial(torch.compile, backend=backend, fullgraph=True)

    def make():
        torch.compiler.reset()
        model = seeded(Net, depth=10 if way == "blocks" else 1)
        for block in model.blocks if way == "blocks" else ():
            block.compile(backend=backend, fullgraph=True)
        return compile_(model) if way == "before" else model

    def loop(model, optimizer):
        return train(compile_(model) if way == "after" else model, optimizer, 3)

    history = assert_undisturbed(loop, make)
    assert history.steps == [0, 1, 2]
    assert np.isfinite(history.series("", "rms")).all()
    assert (history.series("blocks.0.act", "zeros") > 0.2).all()
    assert (history.series("head.weight", "gradient") > 0).all()


@pytest.mark.slow
def test_hugging_faces_trainer(tmp_path):
    pytest.importorskip("accelerate")
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(vocab_size=20, n_embd=8, n_layer=1, n_head=2, n_positions=8)
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.arange(96).reshape(16, 6) % 19]
    arguments = transformers.TrainingArguments(
        tmp_path,
        max_steps=3,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        gradient_checkpointing=True,
        eval_strategy="steps",
        eval_steps=2,
        save_steps=2,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
    )

    def loop(model, _):
        trainer = transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows)
        return [torch.tensor(trainer.train().training_loss)]

    make = partial(seeded, transformers.GPT2LMHeadModel, config)
    history = assert_undisturbed(loop, make, optimizer=lambda *_: None)
    assert history.steps == [0, 1, 2]
    assert (history.series("transformer.h.0.mlp", "rms") > 0).all()
    assert (history.series("transformer.wte.weight", "update") > 0).all()


def hooks_of(model):
    tables = [v for each in model.modules() for k, v in vars(each).items() if "hooks" in k]
    shared = [optimizers._global_optimizer_pre_hooks, optimizers._global_optimizer_post_hooks]
    return [
        (dict(table), dict(vars(table))) for table in tables + shared
    ], torch.amp.GradScaler.step


def test_copies_and_pickles_have_nothing_of_the_watcher():
    model = seeded()
    optimizer, plain = torch.optim.SGD(model.parameters(), 0.01), hooks_of(model)
    with nbviz.watch(model, optimizer):
        train(model, optimizer, 1)
        torch.save(model, saved := io.BytesIO())
        assert b"nbviz" not in saved.getvalue() + pickle.dumps(optimizer)
        copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    assert [hooks_of(each) for each in copies] == [plain, plain]


def test_an_exception_removes_every_hook_and_lets_the_model_go(tmp_path):
    model = seeded()
    before, threads = hooks_of(model), set(threading.enumerate())
    with (
        pytest.raises(RuntimeError, match="shapes"),
        nbviz.watch(model, path=tmp_path / "a") as kept,
    ):
        train(model, torch.optim.SGD(model.parameters(), 0.01), 1)
        model(torch.ones(2, 3))
    assert hooks_of(model) == before
    for thread in set(threading.enumerate()) - threads:
        assert thread.name != "nbviz writer" or not (thread.join(10) or thread.is_alive())
    weight = weakref.ref(model.stem.weight)
    del model
    gc.collect()
    assert weight() is None
    assert kept.steps == [0]


def test_two_watchers_end_in_any_order():
    model = seeded()
    before, optimizer = hooks_of(model), torch.optim.SGD(model.parameters(), 0.01)
    first, second = nbviz.watch(model), nbviz.watch(model)
    train(model, optimizer, 1)
    first.close()
    train(model, optimizer, 1)
    second.close()
    assert (first.steps, second.steps, hooks_of(model)) == ([0], [0, 1], before)


def test_watching_goes_on_after_ctrl_c_in_an_evaluation():
    def interrupt(*_):
        raise KeyboardInterrupt

    model = seeded()
    with nbviz.watch(model) as history:
        hook = model.head.register_forward_hook(interrupt)
        with pytest.raises(KeyboardInterrupt), torch.no_grad(), hook:
            loss_of(model)
        train(model, torch.optim.SGD(model.parameters(), 0.01), 1)
    assert history.series("stem", "rms")[0] > 0


@pytest.mark.parametrize("broken", ["reduced", "plain", "trace"])
def test_a_fault_inside_nbviz_is_one_warning_and_never_an_error(broken, monkeypatch, caplog):
    def loop(model, optimizer):
        with monkeypatch.context() as patch, warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            patch.setattr(torch_model, broken, lambda *_, **__: 1 / 0)
            return train(model, optimizer, 3)

    assert_undisturbed(loop)
    assert 1 <= caplog.text.count("ZeroDivisionError") <= 2
