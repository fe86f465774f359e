"""Archives of the installed torch, against the program that was saved."""

import io
import json
import re
import subprocess
import sys
import zipfile

import pytest
import torch

import nbviz
from nbviz.analysis.cost import op_cost
from nbviz.formats.pt2.sizes import readable
from tests.formats.pt2.samples import exported_cnn, exported_net

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def cnn():
    return exported_cnn()


def saved(exported, folder):
    torch.export.save(exported, folder / "model.pt2")
    return folder / "model.pt2"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def graph_in(members):
    return next(name for name in members if name.endswith(("program.json", "models/model.json")))


def pickled(content):
    torch.save(content, stream := io.BytesIO())
    return stream.getvalue()


def outline(program):
    """Symbols have other names in a file."""

    def described(slots):
        return [
            (slot, var.role, var.dtype, [n if isinstance(n, int) else "?" for n in var.shape])
            for slot, members in slots.items()
            for var in members
        ]

    return [
        (op.type, op.scope, described(op.inputs), described(op.outputs), op_cost(op))
        for op in program.ops
    ]


def check_weights(program, exported):
    tensors = {**exported.state_dict, **exported.constants}
    stored = {var for op in program.ops for var in op.input_vars if var.role != "value"}
    assert len(stored) > 5
    for var in stored:
        assert var.dtype == str(tensors[var.name].dtype).removeprefix("torch.")
        assert var.read().tolist() == tensors[var.name].tolist()


@pytest.mark.slow
def test_it_is_the_live_program_with_its_symbols(tmp_path):
    exported = exported_net()
    program, live = nbviz.load(saved(exported, tmp_path)), nbviz.load(exported)
    assert outline(program) == outline(live)
    assert next(op for op in program.ops if op.type == "linear").location.startswith("samples.py:")
    assert program.scope_types["blocks.1", "qkv"] == "Linear"
    check_weights(program, exported)
    assert sum(var.size for var in program.parameters) == 88 + 2 * (16 + 216 + 72)
    batch, length = program.feeds[0].shape
    assert sorted(program.fetches[0].shape[0].split("*")) == sorted([batch, length])
    assert program.fetches[1].shape == (batch, f"2*{length} - 1", 8)
    assert f"3 ≤ {length} ≤ 60" in program.notes[0]
    assert program.fetches[0].producer.attrs == {"value": float("-inf")}


@pytest.mark.slow
@pytest.mark.parametrize("decomposed", [False, True])
def test_a_fixed_program_does_not_differ_from_the_live_one(cnn, decomposed, tmp_path):
    exported = cnn.run_decompositions() if decomposed else cnn
    program = nbviz.load(saved(exported, tmp_path))
    assert outline(program) == outline(nbviz.load(exported))
    assert not nbviz.diff(exported, program).changes
    check_weights(program, exported)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.slow
@pytest.mark.parametrize(
    "names",
    [
        ("serialized_exported_program.json", "serialized_state_dict.pt", "serialized_constants.pt"),
        ("m/models/model.json", "m/data/weights/model.pt", "m/data/constants/model.pt"),
    ],
    ids=["torch 2.5 to 2.7", "torch 2.8"],
)
def test_pickled_weights_are_read_and_nothing_in_them_is_called(cnn, names, tmp_path):
    members, trap = members_of(saved(cnn, tmp_path)), Trap(tmp_path / "mark")
    contents = [members[graph_in(members)], pickled({**cnn.state_dict, "a": trap}), pickled(trap)]
    older = dict(zip(names, contents, strict=True))
    older |= {"m/archive_format": "pt2"} if names[0].startswith("m/") else {}
    check_weights(nbviz.load(zipped(older, tmp_path / "older.pt2")), cnn)
    assert not trap.path.exists()


@pytest.mark.slow
def test_missing_weights_leave_the_graph(cnn, tmp_path):
    members = members_of(saved(cnn, tmp_path))
    kept = {
        name: data for name, data in members.items() if not re.search("weight_|state_dict", name)
    }
    program = nbviz.load(zipped(kept, tmp_path / "bare.pt2"))
    assert program.notes[0].startswith("No values for 6 of 6 weights")


@pytest.mark.slow
def test_reading_imports_no_torch(cnn, tmp_path):
    code = "import sys, nbviz; nbviz.load(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, saved(cnn, tmp_path)], check=True)


@pytest.mark.parametrize(
    ("saved_as", "shown"),
    [
        ("Mul(Integer(2), Add(Symbol('s0', positive=True), Integer(-1)))", "2*(s0 - 1)"),
        ("Add(Symbol('a'), Mul(Integer(-1), Symbol('b')))", "a - b"),
        ("FloorDiv(Add(Symbol('s1'), Integer(1)), Integer(2))", "(s1 + 1)//2"),
        ("Max(Integer(1), Symbol('u0'))", "Max(1, u0)"),
        ("2*s1", "2*s1"),
        ("Integer(7)", 7),
        ("__import__('os').abort()", "__import__('os').abort()"),
        ("(" * 1000, None),
    ],
)
def test_sizes_are_rewritten_and_never_run(saved_as, shown):
    assert readable(saved_as) == shown


@pytest.mark.slow
def test_what_cannot_be_drawn_gets_one_line(cnn, tmp_path):
    members = members_of(path := saved(cnn, tmp_path))
    (tmp_path / "cut.pt2").write_bytes(path.read_bytes()[:-100])
    newer = json.loads(members[graph_in(members)]) | {"schema_version": {"major": 99}}
    compiled = {"m/archive_format": "pt2", "m/data/aotinductor/model/kernel.so": ""}
    for file, fault in {
        tmp_path / "cut.pt2": "truncated",
        zipped(members | {graph_in(members): json.dumps(newer)}, tmp_path / "a.pt2"): "newer",
        zipped(members | {graph_in(members): "[" * 200_000}, tmp_path / "b.pt2"): "deep",
        zipped(compiled, tmp_path / "c.pt2"): "AOTInductor",
    }.items():
        with pytest.raises(nbviz.NbvizError, match=fault):
            nbviz.load(file)


@pytest.mark.slow
def test_it_conforms(cnn, tmp_path):
    nbviz.check_format(saved(cnn, tmp_path))
