"""Ctrl-C may come at any moment."""

import signal
import sys

import numpy as np
import pytest
import torch

import nbviz
from nbviz.example import example_program
from tests.formats.torch.test_unchanged import Stateful, state_of


@pytest.fixture(autouse=True)
def foreground():
    """A shell starts a background job with SIGINT ignored, and Python leaves it so."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def interrupted(action, moment):
    """Send Ctrl-C at that call or return within `action`. Returns how many there were."""
    events = 0

    def count(*_):
        nonlocal events
        events += 1
        if events == moment:
            signal.raise_signal(signal.SIGINT)

    try:
        sys.setprofile(count)
        action()
    except KeyboardInterrupt:
        assert events >= moment > 0
    finally:
        sys.setprofile(None)
    return events


def moments(action, count):
    action()
    total = interrupted(action, 0)
    return np.random.default_rng(0).integers(1, total, count).tolist()


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("options", [{"values": False}, {"backward": True}], ids=str)
def test_a_trace_leaves_the_model_and_torch_as_they_were(options):
    model, ids = Stateful(None), torch.tensor([0, 1, 2])
    before, handler = state_of(model), signal.getsignal(signal.SIGINT)

    def trace():
        with torch.no_grad():
            try:
                nbviz.trace(model, ids, **options)
            finally:
                modes.append(torch.is_grad_enabled())

    modes = []
    for moment in moments(trace, 300):
        interrupted(trace, moment)
        assert state_of(model) == before, moment
        assert torch._C._len_torch_function_stack() == torch._C._len_torch_dispatch_stack() == 0
        assert torch._C._is_torch_function_enabled() and not any(modes), moment
        assert signal.getsignal(signal.SIGINT) is handler
        torch.set_grad_enabled(True)  # The test's own `no_grad` may have been cut short.


def test_ctrl_c_stops_a_trace_at_the_next_op_and_pressed_twice_at_once():
    def function(x, presses):
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        note("op")
        x = x + 1
        note("end")

    for presses, expected in (1, ["op"]), (2, []):
        reached = []
        note = reached.append
        with pytest.raises(KeyboardInterrupt):
            nbviz.trace(function, (torch.ones(2), presses))
        assert reached == expected


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_report_leaves_the_old_file_or_the_whole_new_one(tmp_path):
    path, program = tmp_path / "report.html", example_program()

    def write():
        nbviz.report(items, path)

    for items in ("text", [program, np.ones(3)]):
        new = nbviz.report(items, path).read_bytes()
        kept = 0
        for moment in moments(write, 200 if items == "text" else 10):
            path.write_text("old")
            interrupted(write, moment)
            assert path.read_bytes() in (b"old", new), moment
            assert list(tmp_path.iterdir()) == [path], moment
            kept += path.read_bytes() == b"old"
        assert kept
