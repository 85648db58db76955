import pytest

from rawgate.core.jsontext import MAX_DEPTH, loads


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (rb'"cut \ud83d"', "cut \ufffd"),
        (rb'"\uDE00 cut"', "\ufffd cut"),
        (rb'"\ud83d\uD83D\uDE00"', "\ufffd\U0001f600"),
        (rb'"\\ud83d"', "\\ud83d"),
        (rb'"\\ud83d\ude00"', "\\ud83d\ufffd"),
        (b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
    ],
)
def test_only_half_a_surrogate_pair_is_replaced(data, value):
    assert loads(data) == value


@pytest.mark.parametrize("data", [rb'"\ud8zz"', rb'"\ud83d\udezz"', rb'"\Ud83d"'])
def test_a_broken_escape_is_refused_and_not_replaced(data):
    with pytest.raises(ValueError, match="JSON is malformed"):
        loads(data)


def test_depth_is_bounded():
    assert loads("[" * MAX_DEPTH + "]" * MAX_DEPTH)
    with pytest.raises(ValueError, match="nested more than"):
        loads("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1))
