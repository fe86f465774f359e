"""The state of torch as a whole during a trace: what is switched, and what is put back."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any

import torch

from nbviz.formats.live.patching import patched
from nbviz.formats.torch.compat import compiler_off, subclasses_allowed

_LAYERS = os.path.dirname(torch.nn.modules.__file__)
_SETTINGS = (
    (torch.get_default_dtype, torch.set_default_dtype),
    (torch.get_num_threads, torch.set_num_threads),
    (torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    (torch.is_grad_enabled, torch.set_grad_enabled),
    (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    (torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
)


@contextmanager
def tracing_settings(*, needs_gradients: bool) -> Iterator[None]:
    with ExitStack() as stack:
        for read, write in _SETTINGS:
            stack.callback(_put_back, read, write, read())
        torch.set_grad_enabled(needs_gradients or torch.is_grad_enabled())
        if torch._C._is_any_autocast_enabled():
            # The user's `autocast` block outlives the trace, and would keep its casts of weights.
            torch.set_autocast_cache_enabled(False)
        _keep_compiler_off(stack)
        stack.enter_context(subclasses_allowed())
        asks = partial(_has_torch_function, torch.overrides.has_torch_function)
        stack.enter_context(patched(torch.overrides, "has_torch_function", asks))
        yield


def _put_back(read: Any, write: Any, value: object) -> None:
    if read() != value:
        write(value)


def _keep_compiler_off(stack: ExitStack) -> None:
    """The compiler takes seconds to import, so that is left to a call that uses it."""
    if "torch._dynamo" in sys.modules:
        stack.enter_context(compiler_off())
        return
    compile_, is_off = torch.compile, False

    @wraps(compile_)
    def compile_later(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_off
        compiled = compile_(*args, **kwargs)
        if not is_off and torch.compile is compile_later:
            is_off = True
            stack.enter_context(compiler_off())
        return compiled

    stack.enter_context(patched(torch, "compile", compile_later))


def _has_torch_function(original: Any, operands: Any) -> bool:
    """Attention layers leave their fast path if anyone watches, and its results differ."""
    if not sys._getframe(1).f_code.co_filename.startswith(_LAYERS):
        return bool(original(operands))
    modes = torch.overrides._get_current_function_mode_stack()
    if not modes or not type(modes[-1]).__module__.startswith(__package__):
        return bool(original(operands))
    with torch.overrides._pop_mode_temporarily():
        return bool(original(operands))
