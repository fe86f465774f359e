"""Known edits to generated programs must come back as just those edits."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nbviz
from nbviz.analysis.diff import diff
from nbviz.analysis.diff.fingerprints import all_reads
from tests.programs import chain, tangle, transformer

seeds, sizes = st.integers(0, 10**6), st.integers(1, 120)
few = settings(max_examples=60)


def checked_diff(before, after):
    def state():
        ops = (*before.ops, *after.ops)
        return [(op.id, op.scope, op.input_vars, op.output_vars, [*op.blocks]) for op in ops]

    untouched = state()
    result = diff(before, after)
    for program in (before, after, result.merged):
        program.validate()
    assert state() == untouched
    assert len(result.merged.ops) == len(after.ops) + len(result.removed)
    assert not set(result.merged.ops) & {*before.ops, *after.ops}
    assert len(result.changes) == len(result.added) + len(result.removed) + len(result.changed)
    return result


def renumber(program, rng):
    """New names for every value, and new ids after an edit."""
    for block in program.blocks:
        for var in list(block.vars.values()):
            var.name = f"tmp_{rng.getrandbits(40)}"
        block.vars = {var.name: var for var in block.vars.values()}
        ops, block.ops = block.ops, []
        for op in ops:
            block.add(op)
    return program


def shuffle(block, rng):
    """Another order in which the same ops can run."""
    depth = {}
    for op in block.ops:
        depth[op] = max((depth.get(var.producer, 0) for var in all_reads(op)), default=0)
        depth[op] += rng.uniform(0.1, 5)
    block.ops.sort(key=depth.get)


def insert(program, rng, op_type):
    """Put a new op on one edge."""
    block = rng.choice([block for block in program.blocks if block.ops])
    reader = rng.choice(block.ops)
    # Each type keeps to its own edges: one in place of the other would be a changed op.
    is_own_edge = int(reader.output_vars[0].name[1:]) % 2 == (op_type == "clip")
    if not is_own_edge or (slot := reader.inputs["X"])[0].role != "value":
        return None
    out = nbviz.Var(f"v{2 * len(program.ops) + 9000 + (op_type == 'clip')}", [2, 8], "float32")
    op = block.add(nbviz.Op(op_type, {"X": slot[:1]}, {"Out": [out]}, scope=reader.scope))
    slot[0] = out
    block.ops.insert(block.ops.index(reader), block.ops.pop())
    return op


@few
@given(seeds, sizes)
def test_renumbered_names_are_no_change(seed, size):
    after = renumber(tangle(seed, size), random.Random(seed))
    result = checked_diff(tangle(seed, size), after)
    assert not result.changes and not result.interface


@few
@given(seeds, sizes)
def test_another_order_is_no_change(seed, size):
    rng, after = random.Random(seed), tangle(seed, size)
    for block in after.blocks:
        shuffle(block, rng)
    result = checked_diff(tangle(seed, size), renumber(after, rng))
    assert not result.changes and not result.interface


@few
@given(seeds, sizes, st.integers(0, 3), st.integers(0, 3), st.integers(0, 3), st.booleans())
def test_edits_come_back(seed, size, additions, removals, retunings, scoped):
    rng, before, after = random.Random(seed), tangle(seed, size), tangle(seed, size)
    for op in () if scoped else (*before.ops, *after.ops):
        op.scope = ()
    retuned = rng.sample(after.ops, min(retunings, len(after.ops)))
    for op in retuned:
        op.attrs["alpha"] = 2
    added = {insert(after, rng, "dropout") for _ in range(additions)} - {None}
    removed = {insert(before, rng, "clip") for _ in range(removals)} - {None}
    result = checked_diff(renumber(before, rng), renumber(after, rng))
    assert set(result.added) == added
    assert set(result.removed) == removed
    assert set(result.changed) == set(retuned)
    assert not result.interface


@few
@given(seeds, sizes)
def test_a_moved_edge_is_one_change(seed, size):
    rng, after = random.Random(seed), tangle(seed, size)
    op = rng.choice(after.global_block().ops)
    was, op.inputs["X"][0] = op.inputs["X"][0], after.feeds[0]
    result = checked_diff(tangle(seed, size), renumber(after, rng))
    assert (result.added, result.removed) == ([], [])
    assert result.changed == ([] if was is after.feeds[0] else [op])


@few
@given(seeds, seeds, sizes, sizes)
def test_any_two_programs_merge(first, second, size, other_size):
    before, after = tangle(first, size), tangle(second, other_size)
    result = checked_diff(before, after)
    assert len(before.ops) - len(result.removed) == len(after.ops) - len(result.added)


def stack(layers, *, scoped=True):
    """Residual layers, each given as the seed of its weight and its activation."""
    program = nbviz.Program()
    block = program.global_block()
    program.feeds.append(x := block.create_var("x", [2, 4], "float32"))
    for number, (seed, activation) in enumerate(layers):
        values = np.random.default_rng(seed).random((4, 4), np.float32)
        weight = block.create_var(f"w{number}", role="parameter", value=values)
        scope = (f"layers.{number}",) if scoped else ()
        block.append_op("matmul", {"x": x, "weight": weight}, f"a{number}", scope=scope)
        block.append_op(activation, f"a{number}", f"b{number}", scope=scope)
        x = block.append_op("add", [x, f"b{number}"], f"c{number}", scope=scope).output_vars[0]
    program.fetches.append(x)
    return program


@few
@given(st.integers(1, 12), st.integers(0, 12), st.sampled_from(["relu", "tanh"]), st.booleans())
def test_an_inserted_layer_is_one_change(count, place, activation, scoped):
    layers, place = [(seed, "relu") for seed in range(count)], min(place, count)
    short = stack(layers, scoped=scoped)
    long = stack([*layers[:place], (99, activation), *layers[place:]], scoped=scoped)
    layer = long.ops[3 * place : 3 * place + 3]
    grown, shrunk = checked_diff(short, long), checked_diff(long, short)
    assert (grown.added, grown.removed, grown.changed) == (layer, [], [])
    assert (shrunk.added, shrunk.removed, shrunk.changed) == ([], layer, [])
    where = f"in layers.{place}" if scoped else f"from matmul#{3 * place}"
    assert repr(grown).splitlines()[3:] == [f"+ 3 ops {where}: matmul, {activation}, add"]


def test_two_edits_among_identical_layers_shift_nothing():
    before = stack([(seed, "relu") for seed in range(12)])
    after = stack([(seed + 50, "gelu" if seed in (3, 8) else "relu") for seed in range(12)])
    result = checked_diff(before, after)
    assert all(result.counterpart(op).id.endswith(f"#{i}") for i, op in enumerate(after.ops))
    facts = {op.id: change.facts for op, change in result.changes.items() if change.facts}
    assert facts == {id: [("type", "relu", "gelu")] for id in ("gelu#10", "gelu#25")}


def test_a_removed_layer_stays_wired_in_under_a_name_of_its_own():
    result = checked_diff(
        stack([(0, "relu"), (1, "relu"), (2, "relu")]), stack([(0, "relu"), (2, "relu")])
    )
    ops = result.merged.ops
    assert [op.scope[0] for op in ops[::3]] == ["layers.0", "layers.1 (removed)", "layers.1"]
    assert ops[3].inputs["x"] == ops[2].output_vars == ops[6].inputs["x"]
    assert ops[6].inputs["x (before)"] == ops[5].output_vars


def test_scopes_that_were_lost_are_lent_to_the_merged_program():
    layers = [(0, "relu"), (1, "relu")]
    before, after = stack(layers), stack(layers, scoped=False)
    relu = after.ops[1]
    relu.inputs["X"] = [out := nbviz.Var("clipped")]
    after.global_block().ops.insert(1, nbviz.Op("clip", {"X": [after.var("a0")]}, {"Out": [out]}))
    merged = checked_diff(before, renumber(after, random.Random(0))).merged
    assert [op.scope for op in merged.ops] == [("layers.0",)] * 4 + [("layers.1",)] * 3


def test_swapped_layers_are_swapped_weights_or_else_rewired():
    layers = [(seed, "relu") for seed in range(4)]
    swapped = stack([layers[i] for i in (0, 2, 1, 3)])
    assert [op.id for op in checked_diff(stack(layers), swapped).changed] == [
        "matmul#3",
        "matmul#6",
    ]
    result = checked_diff(stack(layers), renumber(swapped, random.Random(0)))
    assert result.changed and not result.added and not result.removed
    assert not any(change.values for change in result.changes.values())


@pytest.mark.parametrize("named", [(True, True), (False, False), (True, False)])
def test_a_transformer_with_one_more_layer(named):
    before, after = (nbviz.load(transformer(3 + i, named=named[i])) for i in (0, 1))
    result = checked_diff(before, after)
    assert (len(result.added), result.removed, result.changed) == (40, [], [])
    assert len([line for line in repr(result).splitlines() if line[0] == "+"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", [None, 1])
def test_a_long_chain_with_scattered_edits(seed):
    model = chain(20_000, seed=seed)
    before = nbviz.load(model)
    for place in range(100, 20_000, 1000):
        model.graph.node[place].op_type = "Softplus"
    result = diff(before, nbviz.load(model))
    assert [op.id for op in result.changed] == [f"Softplus#{i}" for i in range(100, 20_000, 1000)]
    assert not result.added and not result.removed


def test_inputs_and_outputs():
    before, after = stack([(0, "relu")]), stack([(0, "relu")])
    after.feeds[0].shape = ("batch", 4)
    after.fetches.append(after.var("a0"))
    result = checked_diff(before, after)
    assert result and not result.changes
    assert result.interface == [
        ("input x shape", "2×4", "batch×4"),
        ("output a0", "none", "matmul#0 in layers.0"),
    ]


def test_empty_programs():
    assert not checked_diff(nbviz.Program(), nbviz.Program())
    assert len(checked_diff(stack([(0, "relu")]), nbviz.Program()).removed) == 3
