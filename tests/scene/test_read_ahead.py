import pickle

import numpy as np

import nbviz
from nbviz.scene import read_ahead
from nbviz.tensors.stats import parallel


def test_weights_read_side_by_side_have_their_own_statistics(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "FEWEST", 0)
    monkeypatch.setattr(parallel.os, "cpu_count", lambda: 4)
    arrays = {f"{at}.weight": np.full(2**19, at, np.uint8) for at in range(8)}
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(arrays, 2))  # These share one decoder.
    weights = nbviz.load(tmp_path / "m.pkl").parameters
    read_ahead.read_ahead(weights, 6 * 2**19)
    assert [var.is_summarized for var in weights] == [True] * 6 + [False] * 2
    assert [(var.summary.min, var.summary.max) for var in weights] == [(n, n) for n in range(8)]
