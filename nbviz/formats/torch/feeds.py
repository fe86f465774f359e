"""Name the inputs of a traced call."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from nbviz.formats.call import Call
from nbviz.formats.live.tracing import named_arguments
from nbviz.formats.torch.compat import unwrapped
from nbviz.formats.torch.objects import walk
from nbviz.formats.torch.recorder import Recorder
from nbviz.formats.torch.twins import Twins
from nbviz.ir import Program, Var


def add_feeds(recorder: Recorder, program: Program, function: Any, call: Call) -> None:
    sources = recorder.sources
    feeds: dict[int, list[tuple[str, Var]]] = {}
    for argument, root in named_arguments(function, call).items():
        for name, value in walk(root, argument):
            if isinstance(value, nn.Module):
                sources.adopt(name, value)
            elif isinstance(value, torch.Tensor):
                original = sources.originals.get(id(value))
                var = sources.add(name, value, "value")
                if id(value) in feeds:
                    var = recorder.tracker.add_source(name, unwrapped(value), "value", original)
                if var is None or var.role != "value":
                    continue
                feeds.setdefault(id(value), []).append((argument, var))
                program.feeds.append(var)
                if recorder.recipes and original is not None and not original.is_meta:
                    recorder.recipes.add_input(var, original)
    recorder.twins = Twins(function, [group for group in feeds.values() if len(group) > 1])
