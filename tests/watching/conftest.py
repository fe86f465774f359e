import warnings

import pytest


@pytest.fixture(autouse=True)
def no_hidden_faults():
    """A watcher turns its own faults into warnings, and a test must not pass over them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert [str(each.message) for each in caught if "watch failed" in str(each.message)] == []
