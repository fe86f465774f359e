import pytest


@pytest.fixture(params=[False, True], ids=["pir", "legacy"])
def programs(request, static):
    with static(request.param) as programs:
        programs.legacy = request.param
        yield programs
