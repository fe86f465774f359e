"""`help()` on a public name gives its arguments and an example that works."""

import doctest
import inspect

import numpy as np
import onnx
import pytest
import torch

import nbviz
from nbviz.example import example_model


@pytest.mark.parametrize("name", nbviz.__all__)
def test_a_public_name_explains_its_arguments_and_its_example_runs(name, tmp_path, monkeypatch):
    public = getattr(nbviz, name)
    text = inspect.getdoc(public)
    if inspect.isfunction(public) or "Args:" in text:
        parameters = inspect.signature(public).parameters
        assert [each for each in parameters if f"{each}:" not in text] == []
    elif not issubclass(public, Exception):
        assert "Attributes:" in text

    monkeypatch.chdir(tmp_path)
    onnx.save(example_model(2), "model.onnx")
    onnx.save(example_model(1), "other.onnx")
    names = {"nbviz": nbviz, "np": np, "torch": torch}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed
