"""`program.attention`."""

from __future__ import annotations

from nbviz.analysis.attention import attention_in
from nbviz.errors import NbvizError
from nbviz.ir import Program, Scope, Var
from nbviz.render.tensor import tensor
from nbviz.tensors import ContainerView, TensorView


def attention_view(program: Program, scope: Scope) -> TensorView | ContainerView:
    found = attention_in(program, scope)
    if found.read is None:
        raise NbvizError('no copy of that attention was kept; trace with values="full"')
    array = found.read()
    name = " · ".join(filter(None, (scope.name, found.name if found.stored else "probabilities")))
    shown = Var(name, found.shape, found.dtype, read=lambda: array)
    shown.measurement = found.measurement
    return tensor(shown)
