"""Live programs, with Paddle itself as the oracle."""

import numpy as np
import psutil
import pytest

import nbviz
from nbviz.formats.files import running
from nbviz.formats.paddle.text import page_text

X = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")


def build_training(paddle):
    x = paddle.static.data("X", [-1, 3], "float32")
    with paddle.static.name_scope("encoder"):
        hidden = paddle.static.nn.fc(x, 5, activation="relu")
    loss = paddle.mean(paddle.static.nn.fc(hidden, 2))
    paddle.optimizer.Adam(0.1).minimize(loss)
    return loss


def weights_in_scope(paddle, program):
    scope = paddle.static.global_scope()
    stored = [var for var in program.global_block().vars.values() if var.read]
    stored = [var.name for var in stored if var.role in ("parameter", "buffer")]
    return {name: np.array(scope.find_var(name).get_tensor()).tolist() for name in stored}


def test_the_smallest_program_shows(paddle, programs):
    x = paddle.static.data(name="X", shape=[2, 3], dtype="float32")
    paddle.static.nn.fc(x, size=3)
    program = nbviz.show(paddle.static.default_main_program()).program
    program.validate()
    assert [(var.name, var.shape, var.dtype) for var in program.feeds] == [("X", (2, 3), "float32")]
    assert sorted(var.shape for var in program.parameters) == [(3,), (3, 3)]
    assert program.notes == [
        "No values for 2 of 2 weights: "
        "Paddle's scope has no stored data yet; run the startup program first."
    ]
    assert program.ops[-1].location.startswith("test_live.py:")
    assert "test_live.py:" in page_text(program, True)
    assert __file__ not in page_text(program, True)
    with pytest.raises(nbviz.NbvizError, match="run the startup program"):
        nbviz.trace(programs.main, X[:2])


def assert_text_is_paddles(live, with_details):
    def lines(item):
        return item.to_string(True, with_details).split("\n")

    before = lines(live)
    program = nbviz.load(live)
    for block, live_block in zip(program.blocks, live.blocks, strict=True):
        # What Paddle prints for a block depends on whether it has printed details before.
        assert block.to_string(True).split("\n") == live_block.to_string(True).split("\n")
    assert lines(program) == lines(live) == before
    for block, live_block in zip(program.blocks, live.blocks, strict=True):
        assert lines(block) == lines(live_block)
        for op, live_op in zip(block.ops, live_block.ops, strict=True):
            assert op.to_string(True, with_details) == live_op.to_string(True)
        for name, live_var in live_block.vars.items():
            assert lines(block.vars[name]) == lines(live_var)


@pytest.mark.parametrize("with_details", [False, True])
def test_text_is_paddles_own(paddle, static, with_details):
    with static(legacy=True) as programs:
        build_training(paddle)
        attr = paddle.ParamAttr("层\n'w\"", learning_rate=0.5, trainable=False, need_clip=False)
        paddle.static.create_parameter([2], "float64", attr=attr)
        body = programs.main._create_block()
        body.create_var(name="inner", shape=[1], dtype="int64")
        programs.main._rollback()
        for live in (programs.main, programs.startup, programs.main.clone(for_test=True)):
            assert_text_is_paddles(live, with_details)
            parsed = paddle.static.Program.parse_from_string(live.desc.serialize_to_string())
            assert_text_is_paddles(parsed, with_details)


@pytest.mark.parametrize("with_details", [False, True])
@pytest.mark.parametrize("file", ["uci_housing/__model__", "slanet_plus/inference.pdmodel"])
def test_text_of_a_program_that_paddle_loaded_is_paddles_own(
    paddle, static, corpus, file, with_details
):
    with static(legacy=True):
        data = (corpus / file).read_bytes()
        live = paddle.static.Program.parse_from_string(data)
        assert_text_is_paddles(live, with_details)
        assert_text_is_paddles(live.clone(), with_details)
        assert "/home/" not in page_text(nbviz.load(live), with_details)


@pytest.mark.parametrize(
    "arguments", [(True, False), (True, True), (1, False), (True, None), ("yes", 0)]
)
def test_text_errors_are_paddles_own(static, arguments):
    with static(legacy=True) as programs:
        programs.main.global_block().create_var(name="v", shape=[2])
        program = nbviz.load(programs.main)
        with pytest.raises((ValueError, AssertionError)) as expected:
            programs.main.to_string(*arguments)
        with pytest.raises(expected.type) as raised:
            program.to_string(*arguments)
        assert str(raised.value) == str(expected.value)
        assert isinstance(raised.value, nbviz.NbvizError)
        assert program.to_string(False, True) == programs.main.to_string(False, True)


def test_a_file_gets_no_details_that_it_does_not_store(paddle, static, tmp_path):
    with static(legacy=True) as programs:
        build_training(paddle)
        (tmp_path / "m.pdmodel").write_bytes(programs.main.desc.serialize_to_string())
        program = nbviz.load(tmp_path / "m.pdmodel")
        assert program.to_string(True) == programs.main.to_string(True)
    text = program.to_string(True, True)
    assert "}version {" in text
    assert "trainable" not in text
    assert "error_clip" not in text


def test_pir_text_has_the_stored_flags(paddle, static):
    with static(legacy=False) as programs:
        paddle.static.nn.fc(paddle.static.data("X", [-1, 3], "float32"), 2)
        program = nbviz.load(programs.main)
    assert "dims: -1\n" in program.to_string(True)
    assert "trainable" not in program.to_string(True)
    assert "trainable: True\n" in program.parameters[0].to_string(True, True)


def test_training_has_three_phases_and_linked_gradients(paddle, programs):
    build_training(paddle)
    program = nbviz.load(programs.main)
    program.validate()
    computing = [op for op in program.ops if op.type not in ("data", "parameter")]
    assert list(dict.fromkeys(op.scope[0] for op in computing)) == [
        "forward",
        "backward",
        "optimizer",
    ]
    assert {op.scope for op in computing if op.type.startswith("adam")} <= {
        ("optimizer",),
        ("optimizer", "encoder"),
    }
    gradients = [op for op in computing if op.type.endswith("_grad")]
    forward = [op for op in computing if op.scope[0] == "forward" and op.input_vars]
    assert [op.forward for op in gradients] == forward[::-1]
    assert all(op.scope == ("backward", *op.forward.scope[1:]) for op in gradients)
    assert sum(var.size for var in program.parameters) == 3 * 5 + 5 + 5 * 2 + 2


def test_gradients_link_where_they_share_no_value_with_the_forward_op(paddle, static):
    with static(legacy=False) as programs:
        hidden = paddle.static.nn.fc(paddle.static.data("X", [4, 3], "float32"), 4)
        left, right = paddle.split(hidden.transpose([1, 0]).transpose([1, 0]) * 2, 2, axis=1)
        joined = paddle.concat([paddle.tanh(left), right.transpose([1, 0]).transpose([1, 0])], 1)
        paddle.optimizer.SGD().minimize((joined * hidden).sum().cast("float64") * 3)
        ops = nbviz.load(programs.main).ops
    backward = [op for op in ops if op.scope[:1] == ("backward",)]

    def made(kind):
        return [op for op in ops if op.type == kind and op.scope == ("forward",)]

    assert [op.forward for op in backward if op.type == "transpose_grad"] == made("transpose")[::-1]
    assert [op.forward for op in backward if op.type == "scale"] == made("scale")[::-1]
    assert [op.forward for op in backward if op.type == "cast"] == made("cast")
    assert [op.forward for op in backward if op.type == "concat"] == made("split_with_num")
    assert all(op.forward for op in backward if op.type.endswith("_grad"))


@pytest.mark.parametrize("budget", [running.MEMORY_BUDGET, 100], ids=["at once", "in batches"])
def test_tracing_a_training_step_changes_nothing(paddle, programs, monkeypatch, budget):
    monkeypatch.setattr(running, "MEMORY_BUDGET", budget)
    loss = build_training(paddle)
    programs.run(programs.startup)
    loaded = nbviz.load(programs.main)
    before, text = weights_in_scope(paddle, loaded), str(programs.main)
    names = paddle.static.global_scope().local_var_names()

    traced = nbviz.trace(programs.main, X, values="full")

    traced.validate()
    assert weights_in_scope(paddle, loaded) == before
    assert str(programs.main) == text
    assert paddle.static.global_scope().local_var_names() == names
    assert paddle.static.default_main_program() is programs.main
    assert (paddle.in_dynamic_mode(), paddle.framework.in_pir_mode()) == (
        False,
        not programs.legacy,
    )
    (expected,) = programs.run(programs.main, {"X": X}, [loss])
    (mean,) = [op for op in traced.ops if op.type.endswith("mean")]
    assert mean.output_vars[0].read() == expected
    assert mean.input_vars[0].shape == (4, 2)
    after = weights_in_scope(paddle, loaded)
    for op in traced.ops:
        if op.type.startswith("adam"):
            (old,) = op.inputs["Param" if programs.legacy else "param"]
            (new,) = op.outputs["ParamOut" if programs.legacy else "param_out"]
            assert old.read().tolist() == before[old.name]
            assert new.read().tolist() == after[old.name] != before[old.name]


def test_a_name_written_twice_keeps_both_values(paddle, static):
    with static(legacy=True) as programs:
        x = paddle.static.data("X", [4, 3], "float32")
        block = programs.main.global_block()
        y = block.create_var(name="y", shape=[4, 3], dtype="float32")
        for source in (x, y):
            block.append_op(
                type="scale", inputs={"X": source}, outputs={"Out": y}, attrs={"scale": 2.0}
            )
        first, second = nbviz.trace(programs.main, X, values="full").ops
    np.testing.assert_array_equal(first.output_vars[0].read(), 2 * X)
    np.testing.assert_array_equal(second.output_vars[0].read(), 4 * X)


def test_a_value_changed_in_place_keeps_its_earlier_value(paddle, static):
    with static(legacy=False) as programs:
        paddle._C_ops.relu_(paddle.static.data("X", [4, 3], "float32") * 2)
        *_, scale, relu = nbviz.trace(programs.main, X, values="full").ops
    np.testing.assert_array_equal(scale.output_vars[0].read(), 2 * X)
    np.testing.assert_array_equal(relu.output_vars[0].read(), np.maximum(2 * X, 0))


def test_loop_bodies_say_why_they_have_no_values(paddle, static):
    with static(legacy=False) as programs:
        x = paddle.static.data("X", [4, 3], "float32")
        start = [paddle.zeros([1], "int64"), x]
        paddle.static.nn.while_loop(lambda i, x: i < 3, lambda i, x: [i + 1, x * 2], start)
        program = nbviz.trace(programs.main, X, values="full")
    program.validate()
    (loop,) = [op for op in program.ops if op.type == "while"]
    np.testing.assert_array_equal(loop.output_vars[1].read(), 8 * X)
    (body,) = loop.blocks
    assert len(body.args) == 2
    assert all("cannot be fetched" in var.absent for var in body.results)


def test_training_through_control_flow(paddle, static):
    nn = paddle.static.nn
    with static(legacy=False) as programs:
        h = nn.fc(paddle.static.data("X", [4, 3], "float32"), 3)
        chosen = nn.cond(h.mean() > 0, lambda: h.tanh(), lambda: h.exp())
        start = [paddle.zeros([1], "int64"), chosen]
        _, y = nn.while_loop(lambda i, v: i < 2, lambda i, v: [i + 1, v.sin()], start)
        paddle.optimizer.SGD().minimize(y.mean())
        startup = nbviz.trace(programs.startup)
        programs.run(programs.startup)
        text = str(programs.main)
        program = nbviz.trace(programs.main, X)
        assert str(programs.main) == text
    program.validate()
    assert next(op for op in startup.ops if op.type == "uniform").output_vars[0].summary.count == 9
    gradients = [op for op in program.ops if op.type.endswith("_grad")]
    assert len(gradients) == 6
    assert all(op.type == f"{op.forward.type}_grad" for op in gradients)
    branch, loop, loop_back, branch_back = [op for op in program.ops if op.blocks]
    assert (branch_back.forward, loop_back.forward) == (branch, loop)
    assert branch_back.output_vars[0].summary.count == 12


def test_a_live_pir_program_reads_like_its_file(paddle, static, corpus):
    def outline(program):
        return [
            (op.type, op.scope, op.attrs, [(v.shape, v.dtype, v.role) for v in op.input_vars])
            for op in program.ops
        ]

    path = corpus / "pir_ppocr_v5_server_rec" / "inference.json"
    with static(legacy=False) as programs:
        paddle.base.core.deserialize_pir_program(str(path), programs.main)
        live = outline(nbviz.load(programs.main))
    for ours, theirs in zip(outline(nbviz.load(path)), live, strict=True):
        # Loading adds the attributes that later versions gave an op.
        kind, scope, attrs, inputs = theirs
        assert ours == (kind, scope, {name: attrs[name] for name in ours[2]}, inputs)


def test_a_failing_op_is_marked_and_earlier_values_are_kept(paddle, static):
    with static(legacy=False) as programs:
        x = paddle.static.data("X", [-1, 3], "float32")
        paddle.tanh(paddle.exp(x).reshape([5, -1]))
        with pytest.raises(nbviz.TraceError, match="failed at reshape") as raised:
            nbviz.trace(programs.main, X)
    ops = {op.type: op for op in raised.value.program.ops}
    assert ops["exp"].output_vars[0].summary.max == pytest.approx(np.exp(X).max())
    assert "shape" in ops["reshape"].problem
    assert ".cc" not in ops["reshape"].problem
    assert "stopped" in ops["tanh"].output_vars[0].absent


def test_batches_see_the_same_random_numbers(paddle, static, monkeypatch):
    monkeypatch.setattr(running, "MEMORY_BUDGET", 1)
    with static(legacy=False) as programs:
        paddle.exp(paddle.static.data("X", [4, 3], "float32") + paddle.rand([4, 3]))
        *_, add, exp = nbviz.trace(programs.main, X, values="full").ops
    np.testing.assert_allclose(np.exp(add.output_vars[0].read()), exp.output_vars[0].read(), 1e-6)


@pytest.mark.thorough
def test_memory_stays_bounded_when_the_values_do_not_fit(paddle, programs, monkeypatch):
    # Freed blocks of up to 32 MiB stay with glibc, in the arena of whichever thread had them.
    given = np.ones((2048, 4200), "float32")
    monkeypatch.setattr(running, "MEMORY_BUDGET", given.nbytes)
    x = paddle.static.data("X", [-1, 4200], "float32")
    for _ in range(24):
        x = paddle.nn.functional.relu(x)
    memory = psutil.Process().memory_info
    before, after_each = memory().rss, []
    monkeypatch.setattr(running.Progress, "step", lambda _: after_each.append(memory().rss))
    nbviz.trace(programs.main, given)
    assert len(after_each) == 25
    assert max(after_each) - before < 12 * given.nbytes


def test_the_learning_rate_comes_from_the_scheduler(paddle, programs):
    scheduler = paddle.optimizer.lr.ExponentialDecay(0.5, gamma=0.5)
    loss = paddle.mean(paddle.static.nn.fc(paddle.static.data("X", [-1, 3], "float32"), 1))
    paddle.optimizer.SGD(scheduler).minimize(loss)
    programs.run(programs.startup)
    scheduler.step()
    sgd = next(op for op in nbviz.trace(programs.main, X).ops if op.type.startswith("sgd"))
    (rate,) = sgd.inputs["LearningRate" if programs.legacy else "learning_rate"]
    assert rate.summary.mean == 0.25
