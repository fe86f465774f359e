"""Uninitialised memory is not shown, and what does not depend on it is."""

import numpy as np

import nbviz
from nbviz.formats.live.tracing import BLANK


def test_a_layer_that_fills_a_part_of_fresh_memory(paddle):
    class Layer(paddle.nn.Layer):
        def forward(self, x):
            y = paddle.empty([4])
            y[:2] = x
            in_a_branch = paddle.static.nn.cond(x.sum() > 0, lambda: paddle.empty([2]), lambda: x)
            return y[:2] * 2, y, in_a_branch

    program = nbviz.trace(Layer(), paddle.ones([2]))
    filled, *others = program.fetches
    assert filled.summary.min == 2 and "uninitialised" in program.notes[0]
    assert [(var.summary, var.absent) for var in others] == [(None, BLANK)] * 2


def test_a_program_of_the_older_kind(paddle, static):
    with static(legacy=True) as programs:
        block = programs.main.global_block()
        x = paddle.static.data("x", [2])
        fresh, joined, part = (block.create_var(name=name, dtype="float32") for name in "abc")
        block.append_op(
            type="empty", inputs={}, outputs={"Out": fresh}, attrs={"shape": [3], "dtype": 5}
        )
        block.append_op(
            type="concat", inputs={"X": [x, fresh]}, outputs={"Out": joined}, attrs={"axis": 0}
        )
        bounds = {"axes": [0], "starts": [0], "ends": [2]}
        block.append_op(type="slice", inputs={"Input": joined}, outputs={"Out": part}, attrs=bounds)
    program = nbviz.trace(programs.main, np.ones(2, np.float32))
    assert [program.var(name).absent for name in "abc"] == [BLANK, BLANK, None]
    assert program.var("c").summary.min == 1
