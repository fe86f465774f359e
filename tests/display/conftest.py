import pytest

from tests.display.lab import running_lab


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    home, root = tmp_path_factory.mktemp("jupyter"), tmp_path_factory.mktemp("notebooks")
    with running_lab(home, root) as lab:
        yield lab


@pytest.fixture
def lab(lab_server):
    yield lab_server
    lab_server.shut_down_kernels()
