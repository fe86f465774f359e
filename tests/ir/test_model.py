from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbviz
from nbviz import Op, Program, Var
from nbviz.errors import InvalidProgramError


def test_a_program_is_built_by_name():
    program = Program("mine")
    block = program.global_block()
    x = block.create_var("x", ["batch", -1, np.int64(3)], np.float32)
    w = block.create_var("w", role="parameter", value=np.eye(3, dtype="float16"))
    op = block.append_op("matmul", {"x": x, "weight": "w", "bias": None}, "y", {"k": 1}, scope="fc")
    program.validate()
    assert (x.shape, x.dtype, x.size) == (("batch", None, 3), "float32", None)
    assert (w.shape, w.dtype, w.size, w.summary.zeros) == ((3, 3), "float16", 9, 6)
    assert op.inputs == {"x": [x], "weight": [w], "bias": []}
    assert (op.scope, op.attrs, program.parameters) == (("fc",), {"k": 1}, [w])
    assert program.var("y").producer is op


@pytest.mark.parametrize(
    ("arguments", "shape", "dtype", "elements"),
    [
        ({"shape": 3}, (3,), None, None),
        ({"shape": "batch"}, ("batch",), None, None),
        ({"shape": np.array([2, -1])}, (2, None), None, None),
        ({"value": [1, 2.0]}, (2,), "float64", [1, 2]),
        ({"value": [1], "dtype": float}, (1,), "float64", [1]),
        ({"value": 2.0}, (), "float64", 2),
        ({"value": [[1], [0]], "dtype": np.float16}, (2, 1), "float16", [[1], [0]]),
        ({"value": [1, 2], "shape": "n"}, ("n",), "int64", [1, 2]),
    ],
)
def test_shapes_and_values_may_be_plain_python(arguments, shape, dtype, elements):
    var = Program().global_block().create_var("w", **arguments)
    assert (var.shape, var.dtype) == (shape, dtype)
    assert (var.read and var.read().tolist()) == elements
    assert elements is None or (var.read().dtype, var.summary.max) == (dtype, np.max(elements))


def test_one_thing_needs_no_list_and_none_is_left_out():
    program = Program()
    top = program.global_block()
    x = top.create_var("x")
    body = program.create_block(0)
    inner = program.create_block(body.idx)
    body.append_op("if", blocks=inner)
    op = top.append_op("while", ["x", None], [None, "y"], scope=("layer", 0), blocks=body)
    program.validate()
    assert (op.input_vars, op.output_vars) == ([x], [program.var("y")])
    assert (op.scope, op.blocks, inner.parent_idx) == (("layer", "0"), [body], 1)


NAMES = st.sampled_from("abc")


@given(st.lists(st.tuples(st.lists(NAMES, max_size=3), st.lists(NAMES, max_size=2, unique=True))))
def test_a_read_sees_the_latest_write(steps):
    program = Program()
    block = program.global_block()
    for name in "abc":
        block.create_var(name)
    writer = dict.fromkeys("abc")
    expected = []
    for reads, writes in steps:
        op = block.append_op("op", reads, writes)
        expected.append([writer[name] for name in reads])
        writer.update(dict.fromkeys(writes, op))
    program.validate()
    assert [[var.producer for var in op.input_vars] for op in program.ops] == expected


def test_a_var_stands_for_its_name_as_in_paddle():
    block = Program().global_block()
    old = block.create_var("x")
    new = block.append_op("relu", old, "x").output_vars[0]
    assert block.append_op("add", [old, new], "y").input_vars == [new, new]


def test_a_body_reads_outer_values_and_its_reads_count():
    program = Program()
    top = program.global_block()
    x = top.create_var("x")
    body = program.create_block(top, "body")
    inner = body.append_op("neg", "x", "x")
    loop = top.append_op("while", None, "x", blocks=[body])
    program.validate()
    assert inner.input_vars == [x]
    assert len({x, *inner.output_vars, *loop.output_vars}) == 3
    assert program.ops == [loop, inner]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda block: block.create_var("x"), "already has a variable named 'x'"),
        (lambda block: block.create_var("v", role="weight"), "role of 'v'"),
        (lambda block: block.append_op("relu", "lost", "y"), "relu reads 'lost'"),
        (lambda block: block.create_var(1), "must be text, not 1"),
        (lambda block: block.create_var("v", [2.5]), "dimension of 'v' .* not 2.5"),
        (lambda block: block.create_var("v", value=[[1], [1, 2]]), "value of 'v' is not an array"),
        (lambda block: block.create_var("v", value={}), "value of 'v' is not an array"),
        (lambda block: block.create_var("v", 3, value=np.eye(3)), r"shape \(3,\), but .*\(3, 3\)"),
        (lambda block: block.create_var("v", 3, value=[1, 2]), r"shape \(3,\), but .*\(2,\)"),
        (lambda block: block.append_op("add", ["x", 2], "y"), "operands of add .* not int"),
        (lambda block: block.append_op("add", "x", np.ones(2)), "operands of add"),
        (lambda block: block.append_op("add", "x", "y", [1]), "attrs of add must be a dict"),
        (lambda block: block.append_op("if", blocks="then"), "'then' is not a block"),
        (lambda block: block.program.create_block(1), "1 is not a block"),
        (lambda block: block.program.create_block(Program().global_block()), "is not a block"),
        (lambda block: block.program.var("lost"), "no variable named 'lost'"),
    ],
)
def test_mistakes_in_building_are_named(mistake, message):
    block = Program().global_block()
    block.create_var("x")
    with pytest.raises(nbviz.NbvizError, match=message):
        mistake(block)


def nest(program, depth):
    block = program.global_block()
    for _ in range(depth):
        body = program.create_block(block)
        block.append_op("if", blocks=[body])
        block = body


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.global_block().ops.reverse(), "reads 'y' before"),
        (lambda p: setattr(p.ops[1], "id", p.ops[0].id), "not unique"),
        (lambda p: setattr(p.ops[0], "scope", (1,)), "scope"),
        (lambda p: setattr(p.var("y"), "shape", (-1,)), "dimension -1"),
        (lambda p: setattr(p.var("y"), "name", b"\xff"), "not text"),
        (lambda p: p.global_block().add(Op("again", outputs={"Out": [p.var("y")]})), "producer"),
        (lambda p: p.parameters.extend([Var("w")] * 2), "listed twice"),
        (lambda p: p.ops[0].blocks.append(p.global_block()), "another op"),
        (lambda p: p.feeds.append("x"), r"'x' in program.feeds .* program.var\('x'\)"),
        (lambda p: p.fetches.append("z"), "'z' in program.fetches is not a Var"),
        (lambda p: setattr(p, "fetches", p.var("z")), "program.fetches must be a list"),
        (lambda p: p.create_block().results.append("y"), "'y' in the results of block 1"),
        (lambda p: nest(p, 70), "nested more than 64"),
    ],
)
def test_validate_names_the_broken_rule(damage, message):
    program = Program()
    block = program.global_block()
    block.append_op("relu", block.create_var("x"), "y")
    block.append_op("tanh", "y", "z")
    program.validate()
    damage(program)
    for use in (Program.validate, Program.to_graphviz, nbviz.show, partial(nbviz.diff, Program())):
        with pytest.raises(InvalidProgramError, match=message):
            use(program)
