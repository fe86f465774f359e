from contextlib import contextmanager
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def paddle():
    import paddle

    return paddle


@pytest.fixture
def static(paddle):
    """`with static(legacy) as programs:` builds into new programs, with a scope of its own."""

    @contextmanager
    def enter(legacy):
        guard = paddle.pir_utils.OldIrGuard if legacy else paddle.pir_utils.IrGuard
        with guard(), paddle.utils.unique_name.guard():
            main, startup = paddle.static.Program(), paddle.static.Program()
            with (
                paddle.static.program_guard(main, startup),
                paddle.static.scope_guard(paddle.static.Scope()),
            ):
                yield SimpleNamespace(main=main, startup=startup, run=paddle.static.Executor().run)

    return enter


@pytest.fixture(params=[False, True], ids=["pir", "legacy"])
def programs(request, static):
    with static(request.param) as programs:
        programs.legacy = request.param
        yield programs
