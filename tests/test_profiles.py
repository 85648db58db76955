import pytest

from rawgate.config import parse
from rawgate.core.errors import ConfigError


def seconds(defaults, entry):
    return parse({"defaults": defaults, "models": {"m": entry}}).models["m"].timeout_seconds


@pytest.mark.parametrize(
    ("defaults", "entry", "wanted"),
    [
        ({}, {"profile": "coding"}, 3600),
        ({}, {"profile": "coding", "timeout_seconds": 5}, 5),
        ({"timeout_seconds": 5}, {"profile": "coding"}, 3600),
        ({"profile": "coding"}, {}, 3600),
        ({"profile": "coding", "timeout_seconds": 5}, {}, 5),
        ({"profile": "coding"}, {"profile": "plain"}, 590),
    ],
)
def test_a_setting_comes_from_the_entry_else_its_profile_else_the_defaults(defaults, entry, wanted):
    assert seconds(defaults, entry) == wanted


def test_an_unknown_profile_is_named():
    with pytest.raises(ConfigError, match="Did you mean `coding`"):
        seconds({}, {"profile": "codng"})
