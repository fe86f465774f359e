"""What tensors need of other packages. ml_dtypes is slow to import, so it waits for a value."""

import subprocess
import sys

import pytest

from tests.formats.files.samples import MODELS, params_bytes

TORCH_TRACE = "import torch; x = torch.ones(2, 2, dtype=torch.{}); p = nbviz.trace(torch.relu, x)"
DRAW = "nbviz.show(p, color_by='memory').save('p.html')"


def imports_ml_dtypes(code, folder):
    script = f"import sys, nbviz, numpy as np\n{code}\nprint('ml_dtypes' in sys.modules)"
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    return result.stdout.split()[-1] == "True"


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "view = nbviz.tensor(np.ones((40, 40), np.float32)); view._repr_html_(), repr(view)",
        f"{TORCH_TRACE.format('float32')}; {DRAW}",
        f"p = nbviz.load('m.pdmodel'); assert p.var('w').summary.min == 1; {DRAW}",
    ],
    ids=["card", "trace", "paddle"],
)
def test_float32_does_not_import_it(tmp_path, code):
    (tmp_path / "m.pdmodel").write_bytes(MODELS[".pdmodel"])
    (tmp_path / "m.pdiparams").write_bytes(params_bytes())
    assert not imports_ml_dtypes(code, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        f"{TORCH_TRACE.format('bfloat16')}; assert p.fetches[0].summary.max == 1",
        "assert nbviz.tensor('w.safetensors')['w'].summary.max == 1",
        "p = nbviz.Program(); b = p.global_block(); b.create_var('y', [3], 'bfloat16');"
        "from nbviz.analysis import op_cost;"
        "assert op_cost(b.append_op('relu', {}, {'Out': 'y'})).activation_bytes == 6",
    ],
    ids=["trace", "file", "cost"],
)
def test_bfloat16_is_read_in_a_fresh_process(tmp_path, code):
    header = b'{"w":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]}}'
    size = len(header).to_bytes(8, "little")
    (tmp_path / "w.safetensors").write_bytes(size + header + b"\x80\x3f")
    assert imports_ml_dtypes(code, tmp_path)


@pytest.mark.slow
def test_plain_tensors_need_no_private_name_of_torch():
    script = """
import torch, nbviz
x = torch.ones(2, 2)
del torch._C._DisableFuncTorch, torch._C._functorch, torch._is_functional_tensor
del torch._C._get_default_device, torch._tensor_str.PRINT_OPTS, torch.uint16
assert repr(nbviz.tensor(x[0])) == "tensor([1., 1.])" and nbviz.tensor(x > 0).summary.mean == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)
