"""Two gloo processes on loopback, with a NaN planted on rank 1."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nbviz import History

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("ranks"), Path(__file__).with_name("rank.py")
    loopback = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = ([sys.executable, script, folder, rank] for rank in "01")
    processes = [subprocess.Popen(each, env=loopback, stderr=subprocess.PIPE) for each in commands]
    try:
        for process in processes:
            errors = process.communicate(timeout=300)[1].decode()
            assert process.returncode == 0 and "watch failed" not in errors, errors
    finally:
        for process in processes:
            process.kill()
    return folder


def check(folder, kind):
    for rank in "01":
        plain, watched = json.loads((folder / f"{rank}.json").read_text())[kind]
        assert watched == plain  # The losses, and the number of collectives.
    merged, second = (History.load(folder / f"{kind}{end}.nbviz") for end in ("", ".rank1"))
    assert (merged.ranks, second.ranks, merged.steps) == ([0, 1], [1], [0, 1, 2, 3])
    bad = merged.first_bad
    assert (bad.rank, bad.step, bad.name) == (1, 2, "0")
    assert bad.message.startswith("Step 2, rank 1: ")
    assert [finding.kind for finding in merged.findings] == ["nan"]
    assert merged.series("1.weight", "weight")[0] == pytest.approx(plain[2])
    assert np.isnan(merged.series("0", "activation")).tolist() == [False, False, True, False]
    return merged


def test_ranks_record_alone_and_loading_names_the_one_that_went_bad(folder):
    assert check(folder, "ddp").first_bad.program.nan_origin().type == "sqrt"
    losses = [json.loads((folder / f"{rank}.json").read_text())["ddp"][0][0][0] for rank in "01"]
    mean = np.mean([float.fromhex(loss) for loss in losses])
    assert History.load(folder / "ddp.nbviz").series("loss")[0] == mean

    assert "exchanges data with other ranks" in check(folder, "sum").first_bad.message

    if (folder / "fsdp.nbviz").exists():
        assert "its weights are sharded" in check(folder, "fsdp").first_bad.message
