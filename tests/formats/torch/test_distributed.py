"""DDP and FSDP2 on two processes, which talk on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", ["ddp", "fsdp"])
def test_training_goes_on_as_without_the_trace(wrapper, tmp_path):
    if wrapper == "fsdp" and torch.__version__ < "2.8":
        pytest.skip("the FSDP2 of this torch needs a GPU")
    script, env = Path(__file__).with_name("ranks.py"), os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    commands = [[sys.executable, "-P", script, rank, tmp_path, wrapper] for rank in "01"]
    ranks = [subprocess.Popen(command, env=env) for command in commands]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in "01")
    for report in first, second:
        plain = report[wrapper]["results"]
        assert [name for name, run in report.items() if run["results"] != plain] == []
    for when in 0, 1:
        forward, backward = (first[f"{wrapper} {kind} {when}"] for kind in ("forward", "backward"))
        assert forward["ops"] == ["linear", "batch_norm", "dropout", "linear", "linear"]
        assert forward["weights"] == forward["read"] == 98
        assert forward["output"] == [np.max(first[wrapper]["results"][when])]
        assert backward["gradients"] == 8
