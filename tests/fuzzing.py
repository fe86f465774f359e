"""Damage model files, and check that each ends in a drawing or an `NbvizError`.

The tests run a few hundred seeds. For longer:  python -m tests.fuzzing SEEDS FILE...
"""

import copy
import io
import json
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter, defaultdict
from collections.abc import MutableSequence
from contextlib import suppress
from pathlib import Path

import h5py
from onnx import ModelProto

import nbviz
from nbviz.errors import InvalidProgramError
from nbviz.formats.paddle.desc import ProgramDesc
from nbviz.render.sources import is_tensor_file

TRIPPING = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
ODD_NUMBERS = [0, 1, -1, 2, 65, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
ODD_TEXTS = ["", "/", "a/" * 200, "<b>\"'\\", "\0\n", "é中", "@EMPTY@", "%1", "../x", "x" * 5000]
ODD_VALUES = [*ODD_NUMBERS, *ODD_TEXTS, 10**400, 1e308, 0.5, None, True, [], {}, [[]], "\ud800"]


def damage_bytes(data, rng):
    data = bytearray(data)
    at = rng.randrange(min(len(data), rng.choice([200, len(data)])))
    data[at : at + rng.choice([0, 1, 1, 1, 8])] = rng.randbytes(rng.choice([0, 1, 1, 1, 8]))
    return bytes(data)


def damage_list(members, at, rng):
    """Drop a member, repeat it or move it."""
    member = copy.deepcopy(members[at])
    change = rng.choice(["drop", "repeat", "move"])
    if change != "repeat":
        del members[at]
    if change != "drop":
        members.insert(rng.randint(0, len(members)), member)


def damage_json(data, rng):
    document, places = json.loads(data), defaultdict(list)
    pending = [("", document)]
    for path, holder in pending:
        for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
            kind = f"{path[-6:]}/{key if isinstance(key, str) else ''}"
            places[kind].append((holder, key))
            pending += [(kind, value)] if isinstance(value, dict | list) else []
    if not places:
        return data
    # By kind, so that rare fields get their turn, and a value can move to where it looks right.
    alike = rng.choice(list(places.values()))
    (holder, key), (other, other_key) = rng.choice(alike), rng.choice(alike)
    if rng.random() > 0.25:
        holder[key] = copy.deepcopy(rng.choice([other[other_key], rng.choice(ODD_VALUES)]))
    elif isinstance(holder, list):
        damage_list(holder, key, rng)
    else:
        del holder[key]
    return json.dumps(document).encode()


def damage_message(message, rng):
    places, pending = defaultdict(list), [message]
    for holder in pending:
        for field, value in holder.ListFields():
            places[field.full_name].append((holder, field))
            if field.message_type:
                pending += value if isinstance(value, MutableSequence) else [value]
    if not places:
        return b""
    alike = rng.choice(list(places.values()))
    (holder, field), (other, _) = rng.choice(alike), rng.choice(alike)
    own, others = getattr(holder, field.name), getattr(other, field.name)
    odd = rng.choice(ODD_TEXTS if field.type == field.TYPE_STRING else ODD_NUMBERS)
    with suppress(TypeError, ValueError):  # Protobuf refuses what the field cannot hold.
        if isinstance(own, MutableSequence) and (field.message_type or rng.random() < 0.3):
            damage_list(own, rng.randrange(len(own)), rng)
        elif isinstance(own, MutableSequence):
            own[rng.randrange(len(own))] = rng.choice([odd, rng.choice(others)])
        elif field.message_type or rng.random() < 0.2:
            holder.ClearField(field.name)
        else:
            setattr(holder, field.name, rng.choice([odd, others]))
    return message.SerializePartialToString()


def damage_numbers(data, rng):
    """Offsets, counts and indices are small numbers, among weights and padding."""
    data = bytearray(data)
    starts = (4 * rng.randrange(len(data) // 4) for _ in range(50))
    at = next((at for at in starts if any(data[at : at + 2]) and not data[at + 3]), 0)
    old = int.from_bytes(data[at : at + 4], "little")
    new = rng.choice([old - 1, old + 1, old + 4, old ^ 2**16, rng.randrange(8), *ODD_NUMBERS[:7]])
    data[at : at + 4] = (new % 2**32).to_bytes(4, "little")
    return bytes(data)


def damage_hdf5(data, rng):
    """In its own structure, or in its model's config."""
    if rng.random() < 0.5:
        return damage_numbers(data, rng)
    with h5py.File(stream := io.BytesIO(data), "r+") as file:
        if "model_config" in file.attrs:
            file.attrs["model_config"] = damage_json(file.attrs["model_config"], rng)
    return stream.getvalue()


def damage_member(data, rng):
    """The archive itself stays sound, so that the damage reaches what it holds."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    parsed = [name for name in members if name.endswith((".json", ".h5", ".pt")) and members[name]]
    (name,) = rng.choices(parsed, [min(len(members[name]), 5000) for name in parsed])
    members[name] = (damage_json if name.endswith(".json") else damage_numbers)(members[name], rng)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def damage_words(data, rng):
    words = re.findall(rb"[\w.-]+|\W", data)
    at = rng.randrange(len(words))
    words[at] = rng.choice([b"", rng.choice(words), str(rng.choice(ODD_NUMBERS)).encode()])
    return b"".join(words)


BY_FIELD = {
    ".json": damage_json,
    ".keras": damage_member,
    ".onnxtxt": damage_words,
    ".pt2": damage_member,
    ".textproto": damage_words,
    ".tflite": damage_numbers,
}


def damaged(path, rng):
    data = path.read_bytes()
    message = {".onnx": ModelProto, ".pdmodel": ProgramDesc, "": ProgramDesc}.get(path.suffix)
    by_field = rng.random() < 0.75
    if by_field and path.suffix == ".h5":
        return damage_hdf5(data, rng)  # Once, since h5py may never return from a damaged file.
    for _ in range(rng.randint(1, 4)):
        if by_field and path.suffix in BY_FIELD:
            data = BY_FIELD[path.suffix](data, rng)
        elif by_field and message:
            data = damage_message(message.FromString(data), rng)
        elif by_field and path.suffix == ".safetensors":
            end = 8 + int.from_bytes(data[:8], "little")
            header = damage_json(data[8:end], rng)
            data = len(header).to_bytes(8, "little") + header + data[end:]
        else:
            data = damage_bytes(data, rng)
    return data


def is_a_bug(refusal):
    """Whether it comes of a reader's invalid program, or of nbviz's own code tripping."""
    cause = refusal
    while cause.__cause__ and not isinstance(cause, InvalidProgramError):
        cause = cause.__cause__
    if isinstance(cause, InvalidProgramError):
        return True
    if not isinstance(cause, TRIPPING) or isinstance(cause, UnicodeError | json.JSONDecodeError):
        return False
    where = traceback.extract_tb(cause.__traceback__)[-1]
    is_ours = Path(where.filename).is_relative_to(Path(nbviz.__file__).parent)
    return is_ours and not where.line.startswith("raise")


def use(path, folder):
    """Do with a file all that a user can without running it. Returns whether it opened."""
    try:
        if is_tensor_file(path):
            return "<div" in nbviz.tensor(path)._repr_html_()
        program = nbviz.load(path)
    except nbviz.NbvizError as error:
        if is_a_bug(error):
            raise
        return False
    assert all(var.summary or var.absent for var in program.parameters)
    assert all(
        not (real := v.dequantized) or real.summary or real.absent for v in program.parameters
    )
    assert "blocks {" in program.to_string(False) and "blocks {" in program.to_string(False, True)
    assert "data-scene" in nbviz.report(program, folder / "report.html", values=False).read_text()
    assert "digraph" in program.to_graphviz().source
    assert not nbviz.diff(program, nbviz.load(path)).added
    graph = nbviz.show(program)
    page = graph.save(folder / "page.html")
    graph.close()
    return "data-scene" in page.read_text()


def try_seed(original, seed, folder):
    """`folder` has a copy of the original's folder. Damaged weights are read by their model."""
    target = folder / original.name
    target.write_bytes(damaged(original, random.Random(seed)))
    return use(target.with_suffix("") if target.suffix == ".pdiparams" else target, folder)


if __name__ == "__main__":
    for original in map(Path, sys.argv[2:]):
        outcomes, slowest = Counter(), (0, 0)
        with tempfile.TemporaryDirectory() as name:
            shutil.copytree(original.parent, name, dirs_exist_ok=True)
            for seed in range(int(sys.argv[1])):
                began = time.perf_counter()
                try:
                    outcome = "drawn" if try_seed(original, seed, Path(name)) else "refused"
                except Exception as error:
                    where = traceback.extract_tb(error.__traceback__)[-1]
                    outcome = f"{type(error).__name__} at {where.filename}:{where.lineno}"
                    if outcome not in outcomes:
                        print(f"Seed {seed}:", *traceback.format_exception(error, limit=-3))
                outcomes[outcome] += 1
                slowest = max(slowest, (round(time.perf_counter() - began, 2), seed))
        print(f"{original}: {dict(outcomes)}; at most {slowest[0]} s, for seed {slowest[1]}")
