"""Every value is read, however many there are."""

import numpy as np
import pytest
import torch

import nbviz
from nbviz.analysis.nan import find_nan


@pytest.mark.slow
def test_one_nan_in_an_input_of_over_a_billion_elements_is_found():
    x = torch.from_numpy(np.zeros(2**30 + 8, np.float16))
    x[123_456_789] = torch.nan
    program = nbviz.trace(lambda x: x[123_456_780:123_456_790] * 2, x)
    (feed,) = program.feeds
    assert (feed.summary.count, feed.summary.first_nan) == (len(x), (123_456_789,))
    assert find_nan(program).var is feed
