import numpy as np
import pytest

from nbviz import NbvizError
from nbviz.protocol import respond
from tests.display.viewing import read_frame


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "u8", "f4", "f8"])
def test_arrays_arrive_beside_text(dtype):
    array = np.arange(12).astype(dtype).reshape(3, 4).T  # It has the byte of a newline.
    frame = respond(
        lambda request: {"text": request["kind"], "both": [array, array[0]]}, {"kind": "a\n"}
    )
    reply = read_frame(frame)["reply"]
    assert reply["text"] == "a\n"
    assert [each.dtype for each in reply["both"]] == [array.dtype] * 2
    assert [each.tolist() for each in reply["both"]] == [array.ravel().tolist(), [0, 4, 8]]


def test_an_error_is_an_answer_and_only_a_bug_is_logged(caplog):
    def fail(request):
        raise request["error"]

    assert read_frame(respond(fail, {"error": NbvizError("gone")})) == {"error": "gone"}
    assert not caplog.records
    assert read_frame(respond(fail, {"error": KeyError("x")})) == {"error": "KeyError: 'x'"}
    assert caplog.records[0].exc_info[0] is KeyError
