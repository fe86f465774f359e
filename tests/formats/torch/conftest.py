import pytest
import torch

import nbviz


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def trace():
    """`nbviz.trace`, with the program validated."""

    def checked(*args, **kwargs):
        program = nbviz.trace(*args, **kwargs)
        program.validate()
        return program

    return checked


@pytest.fixture
def sources_of():
    """Every input, weight and constant that a value depends on in the graph."""

    def walk(var):
        seen, pending = set(), [var]
        while pending:
            if (var := pending.pop()) not in seen:
                seen.add(var)
                pending += var.producer.input_vars if var.producer else []
        return {var.name for var in seen if var.producer is None}

    return walk
