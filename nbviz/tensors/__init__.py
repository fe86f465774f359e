"""Any array → `Summary` → text repr and HTML card."""

from nbviz.tensors.adapters import is_tensor
from nbviz.tensors.card import card_html
from nbviz.tensors.containers import tensor_share
from nbviz.tensors.formatting import format_bytes, format_count, format_number, format_shape
from nbviz.tensors.stored import StoredArray
from nbviz.tensors.summary import Summary, summarize, summary_line
from nbviz.tensors.view import ContainerView, TensorView, tensor

__all__ = [
    "ContainerView",
    "StoredArray",
    "Summary",
    "TensorView",
    "card_html",
    "format_bytes",
    "format_count",
    "format_number",
    "format_shape",
    "is_tensor",
    "summarize",
    "summary_line",
    "tensor",
    "tensor_share",
]
