"""The feed and fetch checks, beside Paddle's own."""

import itertools

import numpy as np
import pytest

import nbviz
from nbviz import has_feed_operators, has_fetch_operators

TARGET_LISTS = [list(t) for n in range(4) for t in itertools.permutations("abc", n)]


def outcome(check, *arguments):
    try:
        return check(*arguments)
    except Exception as error:
        return error


def assert_same(ours, theirs):
    if isinstance(theirs, bool):
        assert ours is theirs
    else:
        assert isinstance(ours, type(theirs))
        assert isinstance(ours, nbviz.FeedFetchError)
        assert str(ours) == str(theirs) if type(theirs) is Exception else "op of" in str(ours)
        assert isinstance(ours, AssertionError) == isinstance(theirs, AssertionError)


def legacy_block(paddle, programs, ports):
    """A block with the variables a, b and c, and an op for each (type, variable, col)."""
    block = programs.main.global_block()
    kinds = paddle.base.core.VarDesc.VarType
    block.create_var(name="feed", type=kinds.FEED_MINIBATCH, persistable=True)
    block.create_var(name="fetch", type=kinds.FETCH_LIST, persistable=True)
    for name in "abc":
        block.create_var(name=name, shape=[1], dtype="float32")
    for kind, name, col in ports:
        source, sink = {"feed": ("feed", name), "relu": (name, name)}.get(kind, (name, "fetch"))
        block.append_op(
            type=kind, inputs={"X": [source]}, outputs={"Out": [sink]}, attrs={"col": col}
        )
    return block


@pytest.mark.parametrize(
    "ports",
    [
        [],
        [("fetch", "a", 0)],
        [("fetch", "b", 1), ("fetch", "a", 0)],
        [("fetch", "a", 0), ("fetch", "b", 2)],
        [("fetch", "a", 0), ("fetch", "b", 0)],
        [("fetch", "a", 0), ("fetch", "a", 0)],
        [("fetch", "a", -1)],
        [("fetch_v2", "a", 0), ("fetch", "b", 0)],
        [("feed", "a", 0), ("feed", "b", 1)],
        [("feed", "a", 0), ("relu", "a", 0), ("feed", "b", 1)],
        [("relu", "a", 0), ("feed", "b", 0)],
    ],
    ids=str,
)
def test_legacy_results_are_paddles(paddle, static, ports):
    executor = paddle.base.executor
    with static(legacy=True) as programs:
        live = legacy_block(paddle, programs, ports)
        ours = nbviz.load(programs.main).global_block()
        for names, block, right in itertools.product(TARGET_LISTS, (live, ours), (True, False)):
            variables = [live.var(name) for name in names]
            forms = (variables, names, dict.fromkeys(names), [ours.vars[name] for name in names])
            feed, fetch = ("feed", "fetch") if right else ("other", "other")
            for targets in forms:
                expected = outcome(executor.has_feed_operators, live, names, feed)
                assert_same(outcome(has_feed_operators, block, targets, feed), expected)
                for kind in ("fetch", "fetch_v2"):
                    expected = outcome(executor.has_fetch_operators, live, variables, fetch, kind)
                    assert_same(outcome(has_fetch_operators, block, targets, fetch, kind), expected)


@pytest.mark.parametrize("loaded", [False, True])
def test_pir_follows_the_same_table(paddle, static, loaded):
    with static(legacy=False) as programs:
        x = paddle.static.data("x", [1], "float32")
        values = [paddle.tanh(x), paddle.exp(x), paddle.sin(x)]
        block = programs.main.global_block()
        assert has_fetch_operators(block, values, "fetch") is False
        for col, name in enumerate("ab"):
            paddle._pir_ops.fetch(values[col], name, col)
        if loaded:
            block = nbviz.load(programs.main).global_block()
        a, b, c = values
        own = [op.output_vars[0] for op in block.ops[1:3]] if loaded else [a, b]
        for targets in ([a, b], own, ["a", "b"], {"a": 0, "b": 0}):
            assert has_fetch_operators(block, targets, "fetch") is True
        with pytest.raises(Exception, match="'fetch_targets' does not have b variable"):
            has_fetch_operators(block, [a, c], "fetch")
        with pytest.raises(AssertionError, match="col 0"):
            has_fetch_operators(block, [b, a], "fetch")
        with pytest.raises(Exception, match="do not match 'fetch_targets'"):
            has_fetch_operators(block, values, "fetch")
        assert (
            has_feed_operators(block, ["x"], "feed")
            is has_feed_operators(block, [x], "feed")
            is True
        )
        with pytest.raises(Exception, match="'feed_targets' does not have x variable"):
            has_feed_operators(block, [a], "feed")


@pytest.mark.parametrize(
    ("ports", "problems"),
    [
        ([("fetch", "b", 1), ("fetch", "a", 0)], [None, None]),
        ([("fetch", "a", 0), ("fetch", "b", 2)], [None, "none has col 1"]),
        ([("feed", "a", 0), ("feed", "b", 0)], ["2 feed ops have col 0"] * 2),
        ([("fetch", "gone", 0)], ["no variable named gone"]),
    ],
)
def test_inconsistent_ports_are_flagged_and_not_run(paddle, static, ports, problems):
    with static(legacy=True) as programs:
        legacy_block(paddle, programs, ports)
        program = nbviz.load(programs.main)
        for op, problem in zip(program.ops, problems, strict=True):
            assert problem in op.problem if problem else op.problem is None
        if problems[-1]:
            with pytest.raises(nbviz.NbvizError, match=problems[-1]):
                nbviz.trace(programs.main, (np.ones(1),) * len(program.feeds))
        else:
            assert [var.name for var in program.fetches] == ["a", "b"]


def test_a_program_stands_for_its_block_and_one_target_needs_no_list(paddle, programs):
    if programs.legacy:
        target = legacy_block(paddle, programs, [("feed", "a", 0), ("fetch", "a", 0)]).var("a")
    else:
        target = paddle.static.data("a", [1], "float32")
        paddle._pir_ops.fetch(target, "a", 0)
    for program in (programs.main, nbviz.load(programs.main)):
        for check, holder in ((has_feed_operators, "feed"), (has_fetch_operators, "fetch")):
            assert check(program, target, holder) is check(program, "a", holder) is True
            with pytest.raises(nbviz.FeedFetchError, match="does not have a variable"):
                check(program, "ab", holder)
    assert len(programs.main.global_block().ops) == 2
    with pytest.raises(nbviz.FeedFetchError, match="a block or a program, not str"):
        has_fetch_operators("model.pdmodel", [target], "fetch")
