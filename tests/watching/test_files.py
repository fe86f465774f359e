"""A run's file, and memory without one."""

import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import nbviz
from nbviz import History, NbvizError
from nbviz.history import columns, schema
from tests.watching.loops import Net, diverge, seeded, watched

ROOT = Path(__file__).parents[2]
SAMPLE = Path(__file__).with_name("version-1.nbviz")
"""Written by the first release that could. It must never be written again."""
WEIGHTS = {"w": np.ones(1)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs" / "a run?#é.nbviz"


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def record(history, values):
    for value in values:
        history.record(loss=value, gradients={"w": np.full(1, abs(value))})


def test_a_file_gives_back_what_was_recorded(path):
    model = seeded()
    optimizer = torch.optim.Adam(model.parameters())
    with nbviz.watch(model, optimizer, path=path) as live:
        diverge(model, optimizer, live)
    loaded = History.load(path)
    assert (loaded.steps, loaded.skipped) == (live.steps, live.skipped)
    assert loaded.table(3).rows == live.table(3).rows
    for key in [("head", "rms"), ("stem.weight", "update"), ("loss",), ("lr",)]:
        np.testing.assert_array_equal(loaded.series(*key), live.series(*key))
    assert list(map(str, loaded.findings)) == list(map(str, live.findings))
    ops = [
        [(op.id, op.scope, op.output_vars[0].summary.max) for op in each.first_bad.program.ops]
        for each in (loaded, live)
    ]
    assert ops[0] == ops[1]
    assert [op.type for op in nbviz.load(path).ops][-1] == "linear"
    assert [each.name for each in path.parent.iterdir()] == [path.name]


def test_the_sample_of_version_1_still_opens(tmp_path):
    history = History.load(shutil.copy(SAMPLE, tmp_path))
    assert (history.steps, history.skipped) == ([0, 1, 2], 0)
    assert history.series("0", "activation") == pytest.approx([4, 3.2, np.nan], nan_ok=True)
    assert history.series("0.weight", "gradient")[:2].tolist() == [4, 4]
    assert history.series("lr").tolist() == [0.1] * 3
    assert (history.first_bad.step, history.first_bad.program.nan_origin().type) == (2, "sqrt")
    assert "Step 2: NaN began in sqrt" in history._repr_html_()


def test_the_manual_has_every_table_and_column():
    manual = (ROOT / "docs/history-format.md").read_text()
    for table in schema.TABLES:
        section = manual.split(f"### `{table}`")[1].split("\n#")[0]
        stored = [column[1] for column in sql(SAMPLE, f"PRAGMA table_info({table})")]
        assert re.findall(r"^\| `(\w+)`", section, re.MULTILINE) == stored
        assert re.findall(r"^ +([a-z_]+) ", schema.TABLES[table], re.MULTILINE) == stored


def test_a_resumed_run_appends(path):
    first = watched(5, path=path, every=2)
    second = watched(4, path=path, every=2)
    assert second.steps == History.load(path).steps == [0, 2, 4, 6, 8]
    assert History.load(path).series("loss")[:3].tolist() == first.series("loss").tolist()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Net(width=4), "its weight stem.weight is 8×4, not 4×4"),
        (lambda: Net(depth=3), "only this one has the module blocks.2"),
        (lambda: nn.Linear(1, 1), "its class is Net, not Linear"),
    ],
)
def test_another_models_file_is_refused(path, make, cause):
    watched(1, path=path)
    before, model = path.read_bytes(), make()
    with pytest.raises(NbvizError, match=f"another model: {cause}"):
        nbviz.watch(model, path=path)
    assert path.read_bytes() == before
    assert not model._forward_hooks


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda path: path.write_text("x"), "not the file of a watched run"),
        (lambda path: path.write_text("notes"), "not the file of a watched run"),
        (lambda path: sql(path, "PRAGMA application_id = 0"), "not the file of a watched run"),
        (lambda path: sql(path, "PRAGMA user_version = 2"), "format version 2.*upgrade nbviz"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "truncated or damaged"),
        (lambda path: sql(path, "UPDATE model SET graph = '[1]'"), "truncated or damaged"),
        (lambda path: sql(path, "UPDATE steps SET metrics = 'abc'"), "truncated or damaged"),
        (lambda path: sql(path, "DROP TABLE steps"), "no table steps"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(tmp_path, change, cause):
    change(path := Path(shutil.copy(SAMPLE, tmp_path)))
    before = path.read_bytes()
    with pytest.raises(NbvizError, match=f"cannot read .*{cause}"):
        History.load(path)
    with pytest.raises(NbvizError, match="cannot write"):
        nbviz.watch(WEIGHTS, path=path)
    assert path.read_bytes() == before


def test_later_tables_and_columns_are_passed_over(path):
    watched(1, path=path)
    for table in schema.TABLES:
        sql(path, f"ALTER TABLE {table} ADD COLUMN later TEXT")
    sql(path, "CREATE TABLE later (x)")
    watched(1, path=path)
    assert History.load(path).steps == [0, 1]


def test_a_cell_that_is_run_again_ends_the_earlier_watch(path):
    record(first := nbviz.watch(WEIGHTS, path=path), [1, 2])
    with nbviz.watch(WEIGHTS, path=path) as second:
        record(second, [3])
    assert History.load(path).series("loss").tolist() == [1, 2, 3]
    with pytest.raises(NbvizError, match="closed"):
        record(first, [4])


TRAINING = """
import itertools, sys, time, numpy as np, nbviz
history = nbviz.watch({"w": np.ones(1)}, path=sys.argv[1])
for step in itertools.count():
    history.record(loss=step, gradients={"w": np.ones(1)})
    time.sleep(0.01)
"""


@pytest.mark.slow
def test_a_file_opens_while_it_grows_and_after_a_kill(tmp_path):
    path, counts = tmp_path / "run.nbviz", {0}
    with subprocess.Popen([sys.executable, "-c", TRAINING, path]) as process:
        try:
            while len(counts) < 3 and process.poll() is None:
                time.sleep(0.1)
                if path.exists() and path.stat().st_size:
                    counts.add(len(History.load(path).steps))
        finally:
            process.kill()
    with nbviz.watch(WEIGHTS, path=path) as history:
        record(history, [len(history.steps)])
    assert History.load(path).series("loss").tolist() == list(range(len(history.steps)))
    assert len(history.steps) > max(counts) > 0


def test_a_later_process_takes_a_file_over_and_the_earlier_one_stops_writing(path):
    with (
        pytest.warns(RuntimeWarning, match="taken it over"),
        nbviz.watch(WEIGHTS, path=path) as old,
    ):
        sql(path, "INSERT INTO sessions VALUES (NULL, '', 0, 1, 0, 0)")
        record(old, [1])
    assert (old.steps, History.load(path).steps) == ([0], [])


def test_a_full_disk_stops_nothing_and_what_waited_is_written_later(path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with nbviz.watch(WEIGHTS, path=path) as history:
        record(history, range(10))
        history._recording.files()
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
            with pytest.warns(RuntimeWarning, match="cannot write.*Training goes on"):
                record(history, range(10, 600))
                history._recording.files()
            assert History.load(path).steps[:10] == list(range(10))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert History.load(path).series("loss").tolist() == list(range(600))


@pytest.mark.parametrize("has_file", [False, True])
def test_memory_is_bounded_and_a_file_still_has_every_step(path, has_file, monkeypatch):
    monkeypatch.setattr(columns, "MOST_ROWS", 256)
    values = [1000 if step == 77 else 1 + step % 2 for step in range(1000)]
    with nbviz.watch(WEIGHTS, path=path if has_file else None) as history:
        record(history, values)
        assert len(history._log.rows.first) <= 256
        loss, steps = history.series("loss"), history.steps
    if has_file:
        assert loss.tolist() == History.load(path).series("loss").tolist() == values
    assert (len(loss), loss.max(), steps[-1]) == (len(steps), 1000, 999)
    assert steps[loss.argmax()] <= 77 < steps[loss.argmax() + 1]


@given(st.lists(st.integers(1, 90), max_size=40), st.integers(1, 7), st.integers(0, 2000))
def test_merged_rows_cover_every_step_once_and_hold_their_largest(sizes, every, bad):
    values = np.random.default_rng(0).random((sum(sizes), 2))
    steps, kept = np.arange(len(values)) * every, columns.Columns()
    kept.bad_step = bad
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "MOST_ROWS", 300)
        for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
            kept.put(steps[start : start + size], values[start : start + size])
    rows = list(zip(*kept.rows, strict=True))
    assert [s for first, last, _ in rows for s in range(first, last + 1, every)] == steps.tolist()
    for first, last, largest in rows:
        assert (largest == values[first // every : last // every + 1].max(axis=0)).all()
        assert first == last or not first <= bad // every * every <= last
    assert len(rows) <= 300
